#include <fmt/format.h>

#include <algorithm>

#include "core/ownership/classification/classification.hpp"
#include "core/util/spelling.hpp"
#include "core/util/sql_text.hpp"
#include "planner/check_context.hpp"

namespace pgreshard {
namespace {

void check_unlogged(const CheckContext& context, Findings& findings) {
  for (const InspectedShard& shard : context.shards) {
    for (const Table& table : shard.catalog.tables) {
      for (const Leaf& leaf : table.leaves) {
        const ClassifiedTable* placed =
            leaf.logged ? nullptr : context.sharding_schema->find(table.name);
        if (placed != nullptr && is_streamed(*placed)) {
          findings.error(
              "unlogged", fmt::format("{} on {}", leaf.name.display(), shard.name()),
              "is unlogged or foreign, so its changes cannot be followed",
              fmt::format("ALTER TABLE {} SET LOGGED; or list {} as local under tables:",
                          leaf.name.display(), format_yaml_scalar(table.name.display())));
        }
      }
    }
  }
}

void check_unmovable(const CheckContext& context, const std::vector<Table>& relations,
                     std::string_view kind, Findings& findings) {
  const TenancyConfig& tenancy = context.config.tenancy;
  for (const Table& relation : relations) {
    const bool listed = std::ranges::any_of(tenancy.tables, [&](const TableRule& rule) {
      return resolve_table(relations, rule.table.name) == &relation;
    });
    if (!listed && relation.find_column(tenancy.column) != nullptr) {
      findings.error(
          "unmovable-relation", relation.name.display(),
          fmt::format("is a {} with tenants' rows, which cannot move", kind),
          fmt::format("if each shard can do with its own, list {} as local under tables:",
                      format_yaml_scalar(relation.name.display())));
    } else {
      findings.note(relation.name.display(), fmt::format("is a {}; its rows stay behind", kind));
    }
  }
}

void check_large_objects(const CheckContext& context, const InspectedShard& shard,
                         Findings& findings) {
  if (shard.session->run("SELECT 1 FROM pg_largeobject_metadata LIMIT 1").empty()) {
    return;
  }
  findings.note(shard.name(), "has large objects, which stay behind");
  for (const ClassifiedTable* table : context.sharding_schema->with_role(TableRole::tenant)) {
    for (const Column& column : table->columns) {
      if (column.base_type == "oid" || column.base_type == "oid[]") {
        findings.error(
            "large-objects", fmt::format("{} on {}", table->name.display(), shard.name()),
            fmt::format("the column {} can point at large objects, which cannot move",
                        format_display_name(column.name)),
            "store the contents as bytea (lo_get reads them); if the column means something else, "
            "make it a bigint");
      }
    }
  }
}

void check_left_behind(const CheckContext& context, Findings& findings) {
  check_unlogged(context, findings);
  const Catalog& catalog = context.origin().catalog;
  check_unmovable(context, catalog.foreign_tables, "foreign table", findings);
  check_unmovable(context, catalog.materialized_views, "materialized view", findings);
  for (const InspectedShard& shard : context.shards) {
    if (context.phase != CheckPhase::move || &shard == &context.origin()) {
      check_large_objects(context, shard, findings);
    }
  }
  std::vector<std::string> local;
  for (const ClassifiedTable* table : context.sharding_schema->with_role(TableRole::local)) {
    local.push_back(table->name.display());
  }
  if (!local.empty()) {
    findings.note(format_name_sample(local), "local, so the rows stay behind");
  }
}

const RegisterCheck kLeftBehind("left-behind", check_left_behind);

}  // namespace
}  // namespace pgreshard

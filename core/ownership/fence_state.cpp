#include "core/ownership/fence_state.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <map>
#include <set>

#include "core/ownership/references.hpp"
#include "core/ownership/scope.hpp"
#include "core/ownership/sql/fence_triggers.hpp"
#include "core/ownership/sql/reference_fences.hpp"
#include "core/util/hash.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

std::string hash_fence_rule(const std::string& rule) {
  return fmt::format("{:016x}", compute_crc64(rule));
}

std::string compute_ownership_signature(const ShardingSchema& sharding_schema,
                                        const ClassifiedTable& table) {
  // A joined table's trigger function is named after this, so each table needs its own.
  std::string rule = build_owners_query(sharding_schema, table, "t") +
                     (get_paths_to_parts(table).empty() ? "" : table.name.quoted());
  if (table.paths.empty() && owns_other_rows(sharding_schema, table)) {
    rule += " parent";
  }
  return hash_fence_rule(rule);
}

bool has_pgreshard_table(Session& shard, const std::string& name) {
  return !shard.query("SELECT to_regclass('pgreshard.' || $1)", {name}).front().is_null(0);
}

}  // namespace

FenceTriggerNames get_trigger_names(FenceKind kind) {
  switch (kind) {
    case FenceKind::ownership:
      return {"pgreshard_", {"insert", "update", "delete"}, "pgreshard_truncate"};
    case FenceKind::reference_rows:
      // Triggers fire in the order of their names, and the application's may set the tenant column.
      return {"zz_pgreshard_", {"insert", "update", "delete"}, "zz_pgreshard_statement"};
    case FenceKind::immutable_rows:
      return {"pgreshard_immutable_", {"update", "delete"}, "pgreshard_immutable_truncate"};
  }
  std::unreachable();
}

std::vector<OwnerPath> get_paths_to_parts(const ClassifiedTable& table) {
  std::vector<OwnerPath> paths = table.paths;
  for (const Bucketing& each : table.bucketings) {
    if (each.path) {
      paths.push_back(*each.path);
    }
  }
  return paths;
}

bool owns_other_rows(const ShardingSchema& sharding_schema, const ClassifiedTable& table) {
  const std::size_t index = sharding_schema.index_of(table);
  return std::ranges::any_of(sharding_schema.tables, [&](const ClassifiedTable& child) {
    return std::ranges::any_of(get_paths_to_parts(child),
                               [&](const OwnerPath& path) { return path.parent == index; });
  });
}

std::string build_reference_row_test(const ShardingSchema& sharding_schema,
                                     const ClassifiedTable& table) {
  const std::shared_ptr<const ShardingSchema> unowned(std::shared_ptr<void>(), &sharding_schema);
  std::vector<std::string> tests{Scope::reference_rows(unowned).holds(table, "t")};
  // A cascade runs after the parent is gone. If that parent was a tenant's, so is this row,
  // although its only remaining path leads to a reference row.
  for (const OwnerPath& path : table.paths) {
    if (table.paths.size() > 1 && path.enforced) {
      tests.push_back(
          fmt::format("NOT ({})", is_dangling(get_join(sharding_schema, path),
                                              sharding_schema.tables.at(path.parent), "t")));
    }
  }
  return all_of(tests);
}

std::string compute_fence_signature(const ShardingSchema& sharding_schema,
                                    const ClassifiedTable& table, bool is_home, FenceKind kind) {
  if (kind == FenceKind::immutable_rows) {
    return table.role == TableRole::copy_referenced ? "immutable" : "";
  }
  if (table.role != TableRole::tenant) {
    return table.role == TableRole::reference && !is_home ? kReferenceSignature : "";
  }
  if (kind == FenceKind::ownership) {
    return compute_ownership_signature(sharding_schema, table);
  }
  if (is_home || !sharding_schema.has_reference_rows(table)) {
    return "";
  }
  return hash_fence_rule(table.paths.empty() ? table.tenant_column
                                             : build_reference_row_test(sharding_schema, table) +
                                                   table.name.quoted());
}

std::vector<FencedRelation> read_fenced_relations(Session& session, FenceKind kind) {
  const FenceTriggerNames names = get_trigger_names(kind);
  std::vector<std::string> row_triggers;
  row_triggers.reserve(names.events.size());
  for (const std::string& event : names.events) {
    row_triggers.push_back(names.prefix + event);
  }
  std::vector<FencedRelation> relations;
  for (const Row row : session.query(std::string(sql::fence_triggers),
                                     {format_array(row_triggers), names.statement_trigger})) {
    relations.push_back({static_cast<std::uint32_t>(row.integer(0)), row.text(1), row.boolean(2),
                         row.text(3), row.text(4), row.boolean(5), row.boolean(6)});
  }
  return relations;
}

std::vector<const ClassifiedTable*> find_unfenced_tables(Session& session,
                                                         const ShardingSchema& sharding_schema,
                                                         bool is_home, FenceKind kind) {
  std::vector<std::pair<const ClassifiedTable*, std::string>> expected;
  for (const ClassifiedTable& table : sharding_schema.tables) {
    if (std::string signature = compute_fence_signature(sharding_schema, table, is_home, kind);
        !signature.empty()) {
      expected.emplace_back(&table, std::move(signature));
    }
  }
  if (expected.empty()) {
    return {};
  }
  std::map<std::uint32_t, std::string> enforced;
  for (const FencedRelation& relation : read_fenced_relations(session, kind)) {
    std::string& signature = enforced[relation.root];
    if (relation.is_root) {
      signature = relation.statement_signature;
    }
    if (signature != relation.row_signature) {
      signature.clear();
    }
  }
  std::vector<const ClassifiedTable*> unfenced;
  for (const auto& [table, signature] : expected) {
    if (enforced[table->oid] != signature) {
      unfenced.push_back(table);
    }
  }
  return unfenced;
}

std::vector<const ClassifiedTable*> find_unfenced_tables(Session& session,
                                                         const ShardingSchema& sharding_schema,
                                                         bool is_home) {
  std::set<const ClassifiedTable*> unfenced;
  for (const FenceKind kind : kFenceKinds) {
    unfenced.insert_range(find_unfenced_tables(session, sharding_schema, is_home, kind));
  }
  return {unfenced.begin(), unfenced.end()};
}

std::vector<const ClassifiedTable*> find_writable_reference_tables(
    Session& shard, const ShardingSchema& sharding_schema) {
  std::map<QualifiedName, bool> covers_all_rows;
  for (const Row row : shard.run(std::string(sql::reference_fences))) {
    covers_all_rows[{row.text(0), row.text(1)}] = row.boolean(2);
  }
  std::vector<const ClassifiedTable*> writable;
  for (const ClassifiedTable& table : sharding_schema.tables) {
    const auto fence = covers_all_rows.find(table.name);
    const bool is_fenced =
        fence != covers_all_rows.end() && (fence->second || table.role != TableRole::reference);
    if (!is_fenced && sharding_schema.has_reference_rows(table)) {
      writable.push_back(&table);
    }
  }
  return writable;
}

std::vector<std::string> list_unmerged_tables(Session& shard) {
  std::vector<std::string> names;
  if (has_pgreshard_table(shard, "unmerged_tables")) {
    for (const Row row : shard.run("SELECT table_name FROM pgreshard.unmerged_tables ORDER BY 1")) {
      names.push_back(row.text(0));
    }
  }
  return names;
}

Problems find_unmerged_table_problems(Session& shard) {
  const std::vector<std::string> names = list_unmerged_tables(shard);
  if (names.empty()) {
    return {};
  }
  return {{"fences.unmerged-rows", fmt::format("{} on {}", join_with_commas(names), shard.name()),
           "may have rows that home lacks, so the shard receives no reference rows",
           "run `pgreshard install`, and resolve the conflicts that it lists"}};
}

bool accepts_reference_rows(Session& shard, const ShardingSchema& sharding_schema) {
  // install records a table as unmerged before it fences it, so the fences are read first.
  return !has_pgreshard_table(shard, "this_shard") ||
         (find_writable_reference_tables(shard, sharding_schema).empty() &&
          list_unmerged_tables(shard).empty());
}

}  // namespace pgreshard

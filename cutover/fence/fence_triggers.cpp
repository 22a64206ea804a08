#include "cutover/fence/fence_triggers.hpp"

#include <fmt/format.h>

#include <map>
#include <utility>

#include "core/ownership/scope.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

// The WHEN clause of each row trigger, by its event.
using FenceConditions = std::map<std::string, std::string>;

FenceConditions apply_to_all_events(const std::string& condition) {
  return {{"insert", condition}, {"update", condition}, {"delete", condition}};
}

// A split tenant's row is fenced by its bucket. If the bucket comes from a parent, the trigger
// function checks it.
std::string add_bucket_cases(const ShardingSchema& sharding_schema, const ClassifiedTable& table,
                             std::string_view before, std::string_view after,
                             const std::string& otherwise) {
  std::string cases;
  // Those with a path come first, since a clause cannot hold the subquery for another's row.
  for (const bool by_path : {true, false}) {
    std::vector<std::string> tenants;
    for (const Bucketing& each : table.bucketings) {
      if (each.path.has_value() == by_path) {
        tenants.push_back(quote_literal(each.tenant.text));
      }
    }
    if (!tenants.empty()) {
      ClassifiedTable keyed = table;
      std::erase_if(keyed.bucketings, [](const Bucketing& each) { return each.path.has_value(); });
      cases += fmt::format(
          "WHEN {0} IN ({2}) OR {1} IN ({2}) THEN {3} ",
          build_owner_expression(sharding_schema, table, before),
          build_owner_expression(sharding_schema, table, after), join_with_commas(tenants),
          by_path ? "pgreshard.fence_is_up()"
                  : fmt::format("pgreshard.fence_parts({}, {})",
                                build_part_expression(sharding_schema, keyed, before),
                                build_part_expression(sharding_schema, keyed, after)));
    }
  }
  return cases.empty() ? otherwise : fmt::format("CASE {}ELSE {} END", cases, otherwise);
}

// Every statement parses and prepares its trigger's clause, so each is a single call.
FenceConditions build_tenant_column_conditions(const ShardingSchema& sharding_schema,
                                               const ClassifiedTable& table) {
  const auto fence = [&](std::string_view before, std::string_view after) {
    return add_bucket_cases(sharding_schema, table, before, after,
                            fmt::format("pgreshard.fence({}, {})",
                                        build_owner_expression(sharding_schema, table, before),
                                        build_owner_expression(sharding_schema, table, after)));
  };
  // A row that changes partition shows only as a deletion and an insertion.
  const bool deletion_may_move = table.partitioned && owns_other_rows(sharding_schema, table);
  return {
      {"insert", fence("NEW", "NEW")},
      {"update", fence("OLD", "NEW")},
      {"delete", fence("OLD", "OLD") + (deletion_may_move ? " OR pgreshard.fence_is_up()" : "")}};
}

struct RowTriggers {
  std::string timing;
  FenceConditions conditions;
  std::string function;
};

// AFTER triggers see the row as the application's own triggers left it, and cost no row lock.
RowTriggers define_ownership_triggers(const Fence& fence) {
  const ClassifiedTable& table = fence.table;
  if (table.role == TableRole::reference) {
    return {"AFTER", apply_to_all_events("true"), "pgreshard.fence_reference"};
  }
  return {"AFTER",
          table.paths.empty() ? build_tenant_column_conditions(fence.sharding_schema, table)
                              : apply_to_all_events("pgreshard.fence_is_up()"),
          owns_other_rows(fence.sharding_schema, table) ? "pgreshard.fence_adopted"
                                                        : "pgreshard.fence_passed"};
}

// Only a BEFORE trigger runs ahead of unique indexes and foreign keys, and for a row that
// ON CONFLICT DO NOTHING skips.
RowTriggers define_reference_row_triggers(const ClassifiedTable& table) {
  if (table.role == TableRole::reference || !table.paths.empty()) {
    return {"BEFORE", apply_to_all_events("true"), "pgreshard.fence_reference"};
  }
  const std::string old_is_null = format_column_list({table.tenant_column}, "OLD") + " IS NULL";
  const std::string new_is_null = format_column_list({table.tenant_column}, "NEW") + " IS NULL";
  return {"BEFORE",
          {{"insert", new_is_null},
           {"update", any_of({old_is_null, new_is_null})},
           {"delete", old_is_null}},
          "pgreshard.fence_reference_row"};
}

RowTriggers define_row_triggers(const Fence& fence) {
  switch (fence.kind) {
    case FenceKind::ownership:
      return define_ownership_triggers(fence);
    case FenceKind::reference_rows:
      return define_reference_row_triggers(fence.table);
    case FenceKind::immutable_rows:
      return {"AFTER", apply_to_all_events("true"), "pgreshard.fence_immutable"};
  }
  std::unreachable();
}

}  // namespace

bool Fence::has_joined_function() const {
  return !(kind == FenceKind::ownership ? get_paths_to_parts(table) : table.paths).empty();
}

std::vector<std::string> build_row_triggers(const Fence& fence) {
  const FenceTriggerNames names = get_trigger_names(fence.kind);
  const RowTriggers triggers = define_row_triggers(fence);
  std::vector<std::string> scripts;
  scripts.reserve(names.events.size());
  for (const std::string& event : names.events) {
    scripts.push_back(fmt::format(
        "CREATE OR REPLACE TRIGGER {0}{1} {2} {1} ON {3} FOR EACH ROW WHEN ({4}) "
        "EXECUTE FUNCTION {5}('{6}');\n",
        names.prefix, event, triggers.timing, fence.table.name.quoted(),
        triggers.conditions.at(event),
        fence.has_joined_function() ? fence.get_joined_function_name() : triggers.function,
        fence.signature));
  }
  return scripts;
}

std::string build_statement_trigger(const Fence& fence, const std::string& relation) {
  const auto define = [&](const char* event, const char* condition, const char* function) {
    return fmt::format(
        "CREATE OR REPLACE TRIGGER {} {} ON {} {}EXECUTE FUNCTION pgreshard.{}('{}');\n",
        get_trigger_names(fence.kind).statement_trigger, event, relation, condition, function,
        fence.signature);
  };
  const bool has_tenants = fence.table.role == TableRole::tenant;
  if (fence.kind == FenceKind::immutable_rows) {
    return define("AFTER TRUNCATE", "", "fence_immutable");
  }
  if (fence.kind == FenceKind::ownership) {
    return define("BEFORE TRUNCATE", "", has_tenants ? "fence_truncate" : "fence_reference");
  }
  // A statement that matches no row here may match one on home. One that a cascade or another
  // trigger runs is part of some other table's write, and fails only if it reaches a row.
  return has_tenants ? define("BEFORE TRUNCATE", "", "fence_reference_row")
                     : define("BEFORE INSERT OR UPDATE OR DELETE",
                              "WHEN (pg_catalog.pg_trigger_depth() = 0) ", "fence_reference");
}

}  // namespace pgreshard

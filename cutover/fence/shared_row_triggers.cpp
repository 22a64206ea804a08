#include "cutover/fence/shared_row_triggers.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "core/ownership/shared/shared_row_set.hpp"
#include "core/util/sql_text.hpp"
#include "cutover/fence/shared_row_functions.hpp"
#include "cutover/sql/shared_row_triggers.hpp"

namespace pgreshard {
namespace {

struct ExpectedTrigger {
  std::string event;  // "AFTER INSERT"
  std::string level;  // "FOR EACH ROW WHEN (...)"
  const TriggerFunction* function;
};
using ExpectedTriggers = std::map<std::string, ExpectedTrigger>;

struct ExistingTriggers {
  std::string relation;
  std::map<std::string, std::string> functions;  // by trigger; empty if it is disabled
};

// Spares other tenants' rows the call, where the row itself shows its tenant.
std::string build_row_level(const std::vector<SharedRowSet>& sets, const ClassifiedTable& table,
                            std::initializer_list<std::string_view> records) {
  if (table.tenant_column.empty() || table.role != TableRole::tenant) {
    return "FOR EACH ROW";
  }
  std::vector<std::string> conditions;
  for (const SharedRowSet& rows : sets) {
    for (const std::string_view record : records) {
      conditions.push_back(rows.scope.holds(table, record));
    }
  }
  return "FOR EACH ROW WHEN " + any_of(conditions);
}

ExpectedTriggers list_expected_triggers(const std::vector<SharedRowSet>& sets,
                                        const ClassifiedTable& table, const TriggerFunction& log,
                                        const std::optional<TriggerFunction>& hide) {
  const std::string old_level = build_row_level(sets, table, {"OLD"});
  ExpectedTriggers triggers{
      {"pgreshard_share_insert", {"AFTER INSERT", build_row_level(sets, table, {"NEW"}), &log}},
      {"pgreshard_share_update",
       {"AFTER UPDATE", build_row_level(sets, table, {"OLD", "NEW"}), &log}},
      {"pgreshard_share_delete", {"AFTER DELETE", old_level, &log}},
      {"pgreshard_share_truncate", {"AFTER TRUNCATE", "", &log}}};
  if (table.partitioned) {
    triggers["pgreshard_share_key"] = {"BEFORE UPDATE", old_level, &log};
  }
  if (hide) {
    triggers["pgreshard_hide_rows"] = {"BEFORE UPDATE OR DELETE", old_level, &*hide};
  }
  return triggers;
}

std::string build_trigger_drops(const ExistingTriggers& existing) {
  std::string script;
  for (const auto& [name, function] : existing.functions) {
    script += fmt::format("DROP TRIGGER {} ON {};\n", quote_name(name), existing.relation);
  }
  return script;
}

// Empty if `existing` is as expected. A function's name is a hash of its definition.
std::string build_trigger_changes(const ClassifiedTable& table, const ExpectedTriggers& expected,
                                  ExistingTriggers existing) {
  bool is_current = true;
  std::set<std::string> definitions;
  std::string creations;
  for (const auto& [name, trigger] : expected) {
    is_current = is_current && existing.functions[name] == trigger.function->name;
    existing.functions.erase(name);
    definitions.insert(trigger.function->definition);
    creations +=
        fmt::format("CREATE OR REPLACE TRIGGER {} {} ON {} {} EXECUTE FUNCTION {}();\n", name,
                    trigger.event, table.name.quoted(), trigger.level, trigger.function->name);
  }
  return (is_current ? "" : fmt::format("{}{}", fmt::join(definitions, ""), creations)) +
         build_trigger_drops(existing);
}

}  // namespace

SchemaChanges plan_shared_row_triggers(Session& shard, const ShardingSchema& sharding_schema,
                                       bool is_home) {
  std::map<std::int64_t, ExistingTriggers> existing;
  for (const Row row : shard.run(std::string(sql::shared_row_triggers))) {
    existing[row.integer(0)].relation = row.text(1);
    existing[row.integer(0)].functions[row.text(2)] = row.text(3);
  }
  std::map<const ClassifiedTable*, std::vector<SharedRowSet>> sets_by_table;
  for (const SharedRowSet& rows :
       list_shared_row_sets(std::make_shared<const ShardingSchema>(sharding_schema))) {
    for (const ClassifiedTable* table : rows.tables) {
      if (is_home || rows.get_base()) {
        sets_by_table[table].push_back(rows);
      }
    }
  }
  const TriggerEnvironment environment =
      sets_by_table.empty() ? TriggerEnvironment{} : read_trigger_environment(shard);
  SchemaChanges changes;
  for (const auto& [table, sets] : sets_by_table) {
    const TriggerFunction log = build_log_function(environment, sets, *table);
    const auto hide = build_hide_function(environment, sets.front().get_schema(), *table);
    std::string script = build_trigger_changes(
        *table, list_expected_triggers(sets, *table, log, hide), existing[table->oid]);
    existing.erase(table->oid);
    if (!script.empty()) {
      changes.push_back({"add the triggers for shared rows to " + table->name.display(),
                         "SHARE ROW EXCLUSIVE on the table, for a moment", std::move(script)});
    }
  }
  for (const auto& [oid, triggers] : existing) {
    changes.push_back({"remove the triggers for shared rows from " + triggers.relation,
                       "ACCESS EXCLUSIVE on the table, for a moment",
                       build_trigger_drops(triggers)});
  }
  return changes;
}

}  // namespace pgreshard

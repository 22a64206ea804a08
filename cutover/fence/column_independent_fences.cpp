#include "cutover/fence/column_independent_fences.hpp"

#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>

#include "core/postgres/connection/search_path.hpp"
#include "core/util/hash.hpp"
#include "core/util/sql_text.hpp"
#include "cutover/fence/joined_fence.hpp"
#include "cutover/sql/column_dependent_triggers.hpp"
#include "cutover/sql/column_independent_fence.hpp"

namespace pgreshard {
namespace {

// What each of the fixed trigger functions does. A generated one repeats its trigger's condition.
const std::map<std::string, std::string> kTriggerActions{
    {"fence_passed", "NULL;"},
    {"fence_adopted", "PERFORM pgreshard.signal_owner_change();"},
    {"fence_reference_row",
     "PERFORM pgreshard.refuse_reference_row(TG_RELID); "
     "IF TG_OP = 'INSERT' THEN NEW := pgreshard.assign_home_key(TG_RELID, NEW); END IF;"}};

// `trigger` is a row of column_dependent_triggers.sql.
std::string build_column_independent_trigger(const Row& trigger, const std::string& search_path) {
  std::string function = "pgreshard." + quote_name(trigger.view(4));
  std::string script;
  if (const auto action = kTriggerActions.find(trigger.text(4)); action != kTriggerActions.end()) {
    const std::string body = fmt::format(
        fmt::runtime(sql::column_independent_fence), fmt::arg("oid", trigger.view(0)),
        fmt::arg("name", quote_literal(trigger.view(1))), fmt::arg("condition", trigger.view(3)),
        fmt::arg("condition_literal", quote_literal(trigger.view(3))),
        fmt::arg("numbers", quote_literal(trigger.view(5))), fmt::arg("action", action->second));
    function = fmt::format("pgreshard.fence_{:016x}", compute_crc64(body));
    script = fmt::format(
        "CREATE OR REPLACE FUNCTION {0}() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER "
        "SET search_path = {1} AS {2};\nREVOKE ALL ON FUNCTION {0}() FROM PUBLIC;\n",
        function, search_path, quote_literal(body));
  }
  return fmt::format("{}CREATE OR REPLACE {} EXECUTE FUNCTION {}('migration');\n", script,
                     trigger.view(2), function);
}

}  // namespace

std::set<std::string> list_fenced_columns(Session& shard) {
  std::set<std::string> columns;
  for (const Row trigger : query_catalog(shard, sql::column_dependent_triggers)) {
    const auto numbers = nlohmann::json::parse(trigger.view(5));
    for (const auto& column : numbers.items()) {
      columns.insert(column.key());
    }
  }
  return columns;
}

SchemaChanges plan_column_independent_fences(Session& shard) {
  const std::string search_path = read_fence_search_path(shard);
  SchemaChanges changes;
  for (const Row trigger : query_catalog(shard, sql::column_dependent_triggers)) {
    std::string description =
        fmt::format("make the fence of {} independent of its columns", trigger.view(1));
    if (changes.empty() || changes.back().what != description) {
      changes.push_back({std::move(description), "SHARE ROW EXCLUSIVE on the table, for a moment"});
    }
    changes.back().sql += build_column_independent_trigger(trigger, search_path);
  }
  return changes;
}

}  // namespace pgreshard

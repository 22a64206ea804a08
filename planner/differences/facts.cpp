#include "planner/differences/facts.hpp"

#include <fmt/format.h>

#include <array>

#include "core/postgres/connection/search_path.hpp"
#include "core/util/sql_text.hpp"
#include "planner/init/frameworks.hpp"
#include "planner/sql/fact_objects.hpp"
#include "planner/sql/fact_privileges.hpp"
#include "planner/sql/fact_roles.hpp"
#include "planner/sql/fact_rows.hpp"
#include "planner/sql/fact_schema.hpp"
#include "planner/sql/fact_settings.hpp"

namespace pgreshard {
namespace {

constexpr auto kQueriesWithoutSecrets =
    std::to_array<std::string_view>({sql::fact_roles, sql::fact_privileges, sql::fact_schema});

// Besides facts, it returns a row for each container and one with the database's name.
std::string build_facts_query(bool is_installed) {
  return fmt::format(
      "WITH {}, deferred_index(index_name, table_name, definition) AS ({})\n"
      "SELECT 'container', key, nspname, relation, is_alterable::text, "
      "NULL, NULL, NULL, NULL, NULL, NULL FROM container UNION ALL "
      "SELECT 'database', quote_ident(current_database()), "
      "NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL "
      "UNION ALL ({}) UNION ALL ({}) UNION ALL SELECT *, NULL FROM (({})) facts",
      sql::fact_objects,
      is_installed ? "SELECT index_name, table_name, definition FROM pgreshard.dropped_indexes"
                   : "SELECT NULL, NULL, NULL WHERE false",
      sql::fact_settings, sql::fact_rows, fmt::join(kQueriesWithoutSecrets, ") UNION ALL ("));
}

Parameters build_facts_parameters(const Config& config, const ShardingSchema& sharding_schema) {
  std::vector<std::string> sequence_patterns;
  sequence_patterns.reserve(config.sequences.per_tenant.size());
  for (const ConfiguredName& pattern : config.sequences.per_tenant) {
    sequence_patterns.push_back(pattern.name.name);
  }
  std::vector<std::string> ledger_schemas;
  std::vector<std::string> ledger_names;
  for (const ClassifiedTable& table : sharding_schema.tables) {
    if ((table.role == TableRole::seed || table.role == TableRole::local) &&
        looks_like_migration_ledger(table)) {
      ledger_schemas.push_back(table.name.schema);
      ledger_names.push_back(table.name.name);
    }
  }
  return {format_array(sequence_patterns), format_array(ledger_schemas),
          format_array(ledger_names)};
}

}  // namespace

bool is_ignored_object(const TenancyConfig& tenancy, const std::string& schema,
                       const std::optional<std::string>& relation) {
  return relation ? tenancy.is_ignored({schema, *relation}) : tenancy.is_ignored_schema(schema);
}

ShardFacts read_shard_facts(Session& shard, const Config& config,
                            const ShardingSchema& sharding_schema, bool is_installed) {
  ShardFacts result{.shard = shard.name()};
  const Rows rows = query_catalog(shard, build_facts_query(is_installed),
                                  build_facts_parameters(config, sharding_schema));
  for (const Row row : rows) {
    if (row.view(0) == "database") {
      result.database = row.text(1);
    } else if (row.view(0) != "container") {
      result.facts.push_back({row.text(0), row.text(1), row.text(2), row.optional(3), row.text(4),
                              row.text(5), row.text(6), row.text(7), row.text(8), row.text(9),
                              row.text(10)});
    } else if (row.is_null(2) || !is_ignored_object(config.tenancy, row.text(2), row.optional(3))) {
      result.containers[row.text(1)] = {.is_alterable = row.view(4) == "true"};
    }
  }
  std::erase_if(result.facts,
                [&](const Fact& fact) { return !result.containers.contains(fact.container); });
  return result;
}

}  // namespace pgreshard

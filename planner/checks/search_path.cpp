#include "core/postgres/connection/search_path.hpp"

#include <fmt/format.h>

#include "core/util/sql_text.hpp"
#include "planner/check_context.hpp"
#include "planner/sql/ambiguous_functions.hpp"

namespace pgreshard {
namespace {

// With another order of schemas than the application's, an index would get other keys.
void check_ambiguous_functions(const InspectedShard& shard,
                               const std::vector<ApplicationSchema>& schemas, Findings& findings) {
  std::vector<std::string> on_path;
  std::vector<std::string> configured;
  for (const ApplicationSchema& schema : schemas) {
    if (schema.is_on_path) {
      on_path.push_back(schema.name);
    }
    if (schema.is_configured) {
      configured.push_back(schema.name);
    }
  }
  if (on_path.size() < 2) {
    return;
  }
  for (const Row row : query_catalog(*shard.session, sql::ambiguous_functions,
                                     {format_array(on_path), format_array(configured)})) {
    findings.error(
        "ambiguous-function", fmt::format("the function {} on {}", row.view(0), shard.name()),
        fmt::format("calls {} without a schema, and both {} and {} define it", row.view(1),
                    row.view(2), row.view(3)),
        fmt::format(
            "on every shard, with the schemas in the application's order: ALTER FUNCTION {} "
            "SET search_path = {}, {};",
            row.view(0), row.view(2), row.view(3)));
  }
}

// Costs a tenth of read_application_schemas(), which returns nothing without such a function.
bool has_application_functions(Session& shard) {
  // Languages 12 and 13 are internal and C.
  return !query_catalog(shard,
                        "SELECT FROM pg_proc WHERE oid >= 16384 AND prolang NOT IN (12, 13)"
                        " AND pronamespace IS DISTINCT FROM to_regnamespace('pgreshard') LIMIT 1")
              .empty();
}

void check_search_path(const CheckContext& context, Findings& findings) {
  for (const InspectedShard& shard : context.shards) {
    if (!has_application_functions(*shard.session)) {
      continue;
    }
    const std::vector<ApplicationSchema> schemas = read_application_schemas(*shard.session);
    check_ambiguous_functions(shard, schemas, findings);
    for (const ApplicationSchema& schema : schemas) {
      if (schema.attached_function.empty() || context.phase == CheckPhase::move) {
        continue;
      }
      const std::string object = fmt::format("schema {} on {}", schema.name, shard.name());
      if (!schema.untrusted_overload.empty()) {
        findings.error(
            "untrusted-overload", object,
            fmt::format("our tables use {}, which may need the schema on the search "
                        "path, where another role's {} could run with our privileges",
                        schema.attached_function, schema.untrusted_overload),
            fmt::format("review it, then as an administrator: ALTER {} OWNER TO {};",
                        schema.untrusted_overload,
                        shard.session->run("SELECT quote_ident(current_user)").front().view(0)));
      } else if (schema.is_shared) {
        findings.warning(object,
                         fmt::format("is on our search path for {}, and other roles may create "
                                     "functions in it",
                                     schema.attached_function),
                         fmt::format("REVOKE CREATE ON SCHEMA {} FROM PUBLIC; and likewise from "
                                     "each role that owns no tables",
                                     schema.name));
      }
    }
  }
}

const RegisterCheck kSearchPathCheck("search-path", check_search_path);

}  // namespace
}  // namespace pgreshard

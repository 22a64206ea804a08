#include <fmt/format.h>

#include "core/util/sql_text.hpp"
#include "planner/check_context.hpp"

namespace pgreshard {
namespace {

// `test` is a subquery about the tenant `requested.id`.
Tenants find_failing_tenants(Session& session, const Tenants& tenants, const std::string& type,
                             const std::string& test) {
  Tenants failing;
  for (const Row row : session.query(
           fmt::format("SELECT id FROM unnest($1::{}[]) requested(id) WHERE NOT EXISTS ({})", type,
                       test),
           {format_array(to_strings(tenants))})) {
    failing.push_back({row.text(0)});
  }
  return failing;
}

void check_unknown_tenants(const CheckContext& context, Findings& findings) {
  if (context.phase != CheckPhase::move || !context.read_rows || !context.origin().installed) {
    return;
  }
  Session& source = *context.origin().session;
  // One that has moved before may have been deleted since, and can still be rolled back.
  Tenants unknown = find_failing_tenants(
      source, context.tenants, "text", "SELECT FROM pgreshard.guards WHERE tenant = requested.id");
  const TenancyConfig& tenancy = context.config.tenancy;
  for (const ClassifiedTable& table : context.sharding_schema->tables) {
    if (!unknown.empty() && !table.tenant_column.empty()) {
      unknown = find_failing_tenants(
          source, unknown, context.sharding_schema->tenant_type,
          fmt::format("SELECT FROM {} t WHERE {} = requested.id", table.relation(),
                      format_column_list({table.tenant_column}, "t")));
    }
  }
  if (unknown.empty()) {
    return;
  }
  if (tenancy.table) {
    findings.error(
        describe(unknown),
        fmt::format("not found in {} on {}", tenancy.table->name.name, source.name()),
        "check the spelling; for a tenant that is yet to sign up, use `pgreshard place`");
  } else {
    findings.warning(describe(unknown), fmt::format("no rows on {}", source.name()),
                     "check the spelling; only the route will move");
  }
}

const RegisterCheck kUnknownTenants("unknown-tenants", check_unknown_tenants);

}  // namespace
}  // namespace pgreshard

#include <fmt/format.h>

#include "core/postgres/connection/search_path.hpp"
#include "planner/check_context.hpp"

namespace pgreshard {
namespace {

void check_row_security(const CheckContext& context, Findings& findings) {
  for (const InspectedShard& shard : context.shards) {
    // An empty shard will get the origin's tables, and our role will own them.
    const InspectedShard& model = shard.empty() ? context.origin() : shard;
    std::vector<std::string> tables;
    for (const Row& row : query_catalog(
             *model.session,
             "SELECT oid::regclass FROM pg_class WHERE oid = ANY ($1::oid[]) AND relrowsecurity"
             " AND (relforcerowsecurity OR row_security_active(oid)) ORDER BY relname",
             {format_copied_table_oids(model)})) {
      tables.push_back(row.text(0));
    }
    if (tables.empty()) {
      continue;
    }
    for (const Row& role :
         shard.session->run("SELECT quote_ident(rolname) FROM pg_roles WHERE rolname = current_user"
                            " AND NOT (rolbypassrls OR rolsuper)")) {
      findings.error(shard.name(),
                     fmt::format("row-level security would hide rows of {} from the role {}",
                                 format_name_sample(tables), role.view(0)),
                     fmt::format("ALTER ROLE {} BYPASSRLS;", role.view(0)));
    }
  }
}

const RegisterCheck kRowSecurity("row-security", check_row_security);

}  // namespace
}  // namespace pgreshard

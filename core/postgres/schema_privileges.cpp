#include "core/postgres/schema_privileges.hpp"

#include <fmt/format.h>

#include "core/postgres/lock_timeout.hpp"
#include "core/postgres/sql/backup_roles.hpp"
#include "core/postgres/sql/owner_changes.hpp"
#include "core/postgres/sql/pgreshard_objects.hpp"
#include "core/postgres/sql/privilege_changes.hpp"
#include "core/postgres/sql/tenant_table_roots.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

// Defines the relations tenant_table, pgreshard_object and backup_role for `query`.
std::string add_privilege_relations(std::string_view query, const RoleNames& extra_backup_roles) {
  return fmt::format(
      "WITH tenant_table AS MATERIALIZED ({}), pgreshard_object AS MATERIALIZED ({}), "
      "backup_role AS MATERIALIZED ({} UNION SELECT unnest({}::name[])) SELECT * FROM ({}) result",
      sql::tenant_table_roots, sql::pgreshard_objects, sql::backup_roles,
      quote_literal(format_array(extra_backup_roles)), query);
}

}  // namespace

RoleNames find_backup_roles(Session& session) {
  RoleNames names;
  for (const Row row : session.run(add_privilege_relations("TABLE backup_role", {}))) {
    names.push_back(row.text(0));
  }
  return names;
}

bool has_outdated_privileges(Session& session, const RoleNames& extra_backup_roles) {
  const auto has_changes = [&](std::string_view query) {
    return !session.run(add_privilege_relations(query, extra_backup_roles)).front().is_null(0);
  };
  return has_changes(sql::owner_changes) || has_changes(sql::privilege_changes);
}

std::string build_privileges_statement(const RoleNames& extra_backup_roles) {
  // The expected privileges depend on the owner, so they are computed after it has changed.
  return "DO " + quote_literal(fmt::format(
                     "BEGIN EXECUTE coalesce(({}), ''); EXECUTE coalesce(({}), ''); END",
                     add_privilege_relations(sql::owner_changes, extra_backup_roles),
                     add_privilege_relations(sql::privilege_changes, extra_backup_roles)));
}

void update_privileges(Session& session, const RoleNames& extra_backup_roles) {
  run_with_lock_timeout(session, "set the owner and privileges of schema pgreshard",
                        [&] { session.run(build_privileges_statement(extra_backup_roles)); });
}

}  // namespace pgreshard

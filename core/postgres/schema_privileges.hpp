#pragma once

#include <string>
#include <vector>

#include "core/postgres/connection/session.hpp"

// The owner and the privileges of schema pgreshard and its objects, derived from the catalog alone,
// so that neither default privileges nor a restore without ACLs has a lasting effect:
//
// - The owner is that of the tenant tables, so the same roles can restore a dump as before.
// - Every role may run the fence and the documented functions, and read the routes.
// - A backup role, which is one that can read every tenant row, may read our tables, because
//   pg_dump fails otherwise. They hold keys of the application's rows, so no other role may.
//
// `extra_backup_roles` is for a separate directory database, whose tables hold keys of home's rows.
// Names that are no role on this server are ignored.
namespace pgreshard {

using RoleNames = std::vector<std::string>;

RoleNames find_backup_roles(Session& session);

// False if the database has no schema pgreshard. Works in a read-only session.
bool has_outdated_privileges(Session& session, const RoleNames& extra_backup_roles = {});

// One statement that makes all changes. If the owner changes, it takes ACCESS EXCLUSIVE on our
// tables.
std::string build_privileges_statement(const RoleNames& extra_backup_roles = {});

// Runs that statement in its own transaction, under a lock timeout.
void update_privileges(Session& session, const RoleNames& extra_backup_roles = {});

}  // namespace pgreshard

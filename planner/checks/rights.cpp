#include <fmt/format.h>

#include "core/postgres/connection/search_path.hpp"
#include "core/util/sql_text.hpp"
#include "planner/check_context.hpp"
#include "planner/differences/facts.hpp"
#include "planner/preflight.hpp"
#include "planner/sql/missing_restore_rights.hpp"
#include "planner/sql/missing_rights.hpp"
#include "planner/sql/object_owners.hpp"

namespace pgreshard {
namespace {

// This is tried, because managed services grant it through roles of their own.
bool may_replicate(const Endpoint& endpoint) {
  try {
    const Session walsender(endpoint, {.kind = SessionOptions::Kind::replication});
    return true;
  } catch (const ConnectionLost&) {
    return false;
  }
}

std::string format_table_oids(const InspectedShard& shard) {
  std::vector<std::string> oids;
  oids.reserve(shard.catalog.tables.size());
  for (const Table& table : shard.catalog.tables) {
    oids.push_back(std::to_string(table.oid));
  }
  return format_array(oids);
}

// For missing_restore_rights.sql.
Parameters read_object_owners(Session& home, const TenancyConfig& tenancy) {
  std::vector<std::string> schemas;
  std::vector<std::string> schema_owners;
  std::vector<std::string> owners;
  for (const Row row : home.run(std::string(sql::object_owners))) {
    if (!is_ignored_object(tenancy, row.text(0), row.optional(2))) {
      schemas.push_back(row.text(0));
      schema_owners.push_back(row.text(1));
      owners.push_back(row.text(3));
    }
  }
  return {format_array(schemas), format_array(schema_owners), format_array(owners)};
}

void check_rights(const CheckContext& context, Findings& findings) {
  for (const InspectedShard& shard : context.shards) {
    Session& session = *shard.session;
    const Rows role = session.run(
        "SELECT quote_ident(rolname), rolreplication OR rolsuper FROM pg_roles"
        " WHERE rolname = current_user");
    const std::string name = role.front().text(0);
    const auto lacks = [&](std::string_view right, std::string grant) {
      findings.error(shard.name(), fmt::format("the role {} lacks {}", name, right),
                     std::move(grant));
    };
    if (!role.front().boolean(1) && !may_replicate(context.config.shard(shard.name()))) {
      lacks("REPLICATION", fmt::format("ALTER ROLE {} REPLICATION;", name));
    }
    if (!can_disable_triggers(session)) {
      lacks("the right to set session_replication_role",
            fmt::format("GRANT SET ON PARAMETER session_replication_role TO {};", name));
    }
    for (const Row& row : query_catalog(session, sql::missing_rights, {format_table_oids(shard)})) {
      lacks(row.view(0), row.text(1));
    }
    if (shard.empty() && context.phase != CheckPhase::move) {
      const Parameters owners =
          read_object_owners(*context.origin().session, context.config.tenancy);
      for (const Row row : query_catalog(session, sql::missing_restore_rights, owners)) {
        lacks(row.view(0), row.text(1));
      }
    }
  }
}

const RegisterCheck kRights("rights", check_rights);

}  // namespace

bool can_disable_triggers(Session& session) {
  try {
    // As a statement, which is what a move sends and what such services let through.
    session.run("SET session_replication_role = replica");
    return true;
  } catch (const SqlError& error) {
    if (!error.is(sqlstate::kInsufficientPrivilege)) {
      throw;
    }
    return false;
  }
}

}  // namespace pgreshard

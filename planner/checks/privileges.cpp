#include "core/postgres/schema_privileges.hpp"
#include "planner/check_context.hpp"
#include "planner/separate_directory.hpp"

namespace pgreshard {
namespace {

void check_privileges(const CheckContext& context, Findings& findings) {
  if (context.phase != CheckPhase::check || !context.origin().installed) {
    return;
  }
  const auto check_database = [&](Session& database, const RoleNames& extra_backup_roles) {
    if (has_outdated_privileges(database, extra_backup_roles)) {
      findings.error("outdated", "schema pgreshard on " + database.name(),
                     "its owner or privileges do not match the database's roles, so pg_dump or the "
                     "fence can fail, or a role has too much access",
                     "run `pgreshard install`");
    }
  };
  for (const InspectedShard& shard : context.shards) {
    if (shard.installed) {
      check_database(*shard.session, {});
    }
  }
  if (const std::unique_ptr<Session> directory = connect_to_separate_directory(context)) {
    check_database(*directory, find_backup_roles(*context.origin().session));
  }
}

const RegisterCheck kPrivileges("privileges", check_privileges);

}  // namespace
}  // namespace pgreshard

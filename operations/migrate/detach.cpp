#include "operations/migrate/detach.hpp"

#include <fmt/format.h>

#include "copier/backfill/indexes.hpp"
#include "core/directory/directory.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/failpoint.hpp"
#include "cutover/fence/fences.hpp"
#include "cutover/fence/guards.hpp"
#include "operations/install/steps.hpp"
#include "operations/install/uninstall.hpp"
#include "operations/sql/advance_sequences_past_keys.hpp"
#include "operations/sql/original_sequences.hpp"
#include "operations/sql/query_servers.hpp"
#include "planner/shard_format.hpp"

namespace pgreshard {
namespace {

[[noreturn]] void refuse_detach(const std::string& code, const std::string& cause,
                                const std::string& remedy) {
  throw PreconditionError(Problem{code, "the database to detach", cause, remedy});
}

// A physical copy has the same system identifier and OIDs, but no lock of the original.
bool is_same_database(Session& left, Session& right) {
  const std::string key =
      left.run(
              "SELECT key, pg_advisory_lock(key) FROM uuid_hash_extended(gen_random_uuid(), 0) key")
          .front()
          .text(0);
  return !right.query("SELECT pg_try_advisory_xact_lock($1::bigint)", {key}).front().boolean(0);
}

// Returns the fleet's id.
std::string require_restored_copy(const Config& config, Session& copy) {
  if (copy.run("SELECT to_regclass('pgreshard.this_shard')").front().is_null(0)) {
    refuse_detach("detach.not-a-shard", "has a schema pgreshard, but is no copy of a shard",
                  "correct the URL");
  }
  const Rows rows =
      copy.run("SELECT name, fleet, format, pg_is_in_recovery() FROM pgreshard.this_shard");
  const Row identity = rows.front();
  const std::string name = identity.text(0);
  if (identity.view(1) != Directory(config).installation().fleet ||
      !std::ranges::contains(config.shards, name, &Endpoint::name)) {
    refuse_detach("detach.unknown-shard",
                  fmt::format("was installed as a shard {} that the fleet of {} does not have, so "
                              "it may be in use",
                              name, config.path),
                  "use the configuration of the fleet that it was copied from");
  }
  Session member(config.shard(name), {"pgreshard detach"});
  member.run(build_shard_identity_check(name, identity.text(1)));
  if (identity.boolean(3) || is_same_database(member, copy)) {
    refuse_detach(
        "detach.live-member", fmt::format("is shard {}, or a standby", name),
        "name a restored copy; a shard leaves the fleet by `pgreshard uninstall --shard`");
  }
  if (identity.integer(2) != kShardFormat) {
    refuse_detach("detach.other-format",
                  fmt::format("has format {}, and this release reads format {}", identity.view(2),
                              kShardFormat),
                  "restore a backup from after this release's `pgreshard install`");
  }
  return identity.text(1);
}

// A dump has our publications, and a copy of the data directory our slots too.
SchemaChanges plan_replication_removal(Session& copy, const std::string& fleet) {
  SchemaChanges changes;
  for (const Row row : copy.query(
           R"(SELECT 'slot ' || slot_name, format('SELECT pg_drop_replication_slot(%L)', slot_name)
              FROM pg_replication_slots WHERE database = current_database() AND slot_name::text ^@ $1
              UNION ALL
              SELECT 'publication ' || pubname, format('DROP PUBLICATION %I', pubname)
              FROM pg_publication WHERE pubname::text ^@ $1)",
           {fmt::format("pgreshard_{}_", fleet)})) {
    changes.push_back({"drop " + row.text(0), "", row.text(1)});
  }
  for (const Row server : copy.query(std::string(sql::query_servers), {""})) {
    changes.push_back({"drop the foreign server " + server.text(0), "",
                       fmt::format("DROP SERVER {} CASCADE", server.view(0))});
  }
  return changes;
}

SchemaChanges plan_sequence_restoration(Session& copy) {
  SchemaChanges changes;
  for (const Row row : copy.run(std::string(sql::original_sequences))) {
    changes.push_back({"give sequence " + row.text(0) + " its original settings", "",
                       fmt::format("ALTER SEQUENCE {} {}", row.view(0), row.view(1))});
  }
  return changes;
}

}  // namespace

Actions detach_database(const Config& config, const Endpoint& copy, bool dry_run) {
  SessionPool sessions(copy, 1, {"pgreshard detach"});
  Session& session = sessions[0];
  if (session.run("SELECT to_regnamespace('pgreshard')").front().is_null(0)) {
    return {};
  }
  const std::string fleet = require_restored_copy(config, session);
  Problems dependents;
  find_dependents(session, dependents);
  refuse_on_errors(dependents);

  Steps steps(dry_run);
  steps.apply(session, plan_replication_removal(session, fleet));
  steps.apply(session, plan_fence_changes(session, ShardingSchema{}, false));
  steps.apply(session, plan_sequence_restoration(session));
  hit_failpoint("detach-unfenced");
  steps.take({copy.name, "advance the sequences past the stored keys, and build missing indexes"},
             [&] {
               for (const Row row : session.run(std::string(sql::advance_sequences_past_keys))) {
                 session.run(row.text(0));
               }
               restore_indexes(sessions);
             });
  // Last, so that a run that is killed can be repeated.
  steps.apply(sessions[0], {{"drop schema pgreshard", "", "DROP SCHEMA pgreshard CASCADE"}});
  return steps.actions();
}

}  // namespace pgreshard

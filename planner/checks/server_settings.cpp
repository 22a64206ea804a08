#include <fmt/format.h>

#include "planner/check_context.hpp"
#include "planner/sql/server_facts.hpp"

namespace pgreshard {
namespace {

constexpr int kMinMajorVersion = 15;
constexpr int kNewestMajor = 18;

void check_version(const InspectedShard& shard, Findings& findings) {
  const int major = shard.session->server_version() / 10000;
  if (major < kMinMajorVersion || major > kNewestMajor) {
    findings.add(major < kMinMajorVersion ? Problem::Severity::error : Problem::Severity::warning,
                 shard.name(), fmt::format("runs PostgreSQL {}", major),
                 fmt::format("use a version from {} to {}", kMinMajorVersion, kNewestMajor));
  }
}

void check_decoding(const InspectedShard& shard, const Row& facts, Problem::Severity severity,
                    Findings& findings) {
  const auto needs = [&](std::string cause, std::string_view setting) {
    findings.add(severity, shard.name(), std::move(cause),
                 fmt::format("ALTER SYSTEM SET {}; then restart the server", setting));
  };
  if (facts.view(1) != "logical") {
    needs(fmt::format("wal_level is {}, so its changes cannot be read", facts.view(1)),
          "wal_level = logical");
  }
  if (facts.integer(2) < 1) {
    needs("max_replication_slots leaves no slot for a move", "max_replication_slots = 20");
  }
  if (facts.integer(3) < 1) {
    needs("max_wal_senders is 0", "max_wal_senders = 20");
  }
  if (facts.boolean(7)) {
    findings.add(severity, shard.name(),
                 "synchronous_standby_names holds *, so a move's stream would count as a standby: "
                 "every commit could wait for it, and no longer for a real one",
                 "list the standbys by their application_name, and reload the configuration");
  }
}

void note_risks(const InspectedShard& shard, const Row& facts, Findings& findings) {
  if (!facts.boolean(5)) {
    findings.note(shard.name(), "fsync is off, so a power failure can take back a cutover");
  }
  if (facts.boolean(6)) {
    findings.note(shard.name(), "nothing limits the WAL that the slot of a stopped move keeps",
                  "set max_slot_wal_keep_size; a move that loses its slot repairs its copy");
  }
}

void check_server_settings(const CheckContext& context, Findings& findings) {
  std::string origin_encoding;
  for (const InspectedShard& shard : context.shards) {
    check_version(shard, findings);
    const Rows result = shard.session->run(std::string(sql::server_facts));
    const Row facts = result.front();
    if (facts.boolean(0)) {
      findings.error("standby", shard.name(), "is a standby",
                     "point the shard's URL at the primary");
    }
    // A destination's changes are read only for a rollback.
    const bool is_origin = &shard == &context.origin();
    const bool needed = is_origin || context.phase != CheckPhase::move;
    check_decoding(shard, facts, needed ? Problem::Severity::error : Problem::Severity::warning,
                   findings);
    if (is_origin) {
      origin_encoding = facts.text(4);
    } else if (facts.view(4) != origin_encoding) {
      findings.warning(shard.name(),
                       fmt::format("has the encoding {}, and {} has {}; a move stops at text that "
                                   "its destination cannot hold",
                                   facts.view(4), context.origin().name(), origin_encoding),
                       "create the shards with one encoding");
    }
    if (context.phase == CheckPhase::check) {
      note_risks(shard, facts, findings);
    }
  }
}

const RegisterCheck kServerSettings("server-settings", check_server_settings);

}  // namespace
}  // namespace pgreshard

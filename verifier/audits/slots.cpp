#include <fmt/format.h>

#include <map>

#include "core/directory/moves/streams.hpp"
#include "core/util/sql_text.hpp"
#include "verifier/audit.hpp"

// A replication slot that nobody reads keeps WAL until the disk is full.
namespace pgreshard {
namespace {

constexpr const char* kUnreadSlots =
    "SELECT slot_name, pg_current_wal_lsn() - restart_lsn, wal_status = 'lost', slot_name ~ $1 "
    "FROM pg_replication_slots WHERE database = current_database() AND NOT active";

// `slot` is a row of kUnreadSlots. `remedy` is empty unless we need the slot.
Problem make_unread_slot_problem(const AuditedFleet& fleet, const std::string& shard,
                                 const Row& slot, const std::string& remedy) {
  const bool needed = !remedy.empty();
  const bool orphan = !needed && slot.boolean(3);
  const bool lost = slot.boolean(2);
  const bool heavy = slot.integer(1) > fleet.config.move.max_retained_wal / 2;
  const std::string drop =
      fmt::format("SELECT pg_drop_replication_slot({})", quote_literal(slot.view(0)));
  return {orphan ? "slots.orphaned" : "slots",
          fmt::format("the slot {} on {}", slot.view(0), shard),
          fmt::format("{}, and {}", orphan ? "belongs to no move" : "is not being read",
                      lost ? "has lost its WAL"
                           : fmt::format("keeps {} of WAL", format_bytes(slot.integer(1)))),
          needed   ? remedy
          : orphan ? drop
                   : "start its reader, or " + drop,
          orphan || heavy || lost ? Problem::Severity::error : Problem::Severity::warning};
}

}  // namespace

Problems audit_slots(const AuditedFleet& fleet) {
  const Installation& installation = fleet.directory.installation();
  Problems problems;
  for (const AuditedShard& shard : fleet.shards) {
    // A move is recorded before its slot is made, so the slots are read first.
    const Rows slots = shard.session->query(kUnreadSlots, {get_stream_name_pattern(installation)});
    std::map<std::string, std::string> remedies;
    for (const auto& [name, user] : load_recorded_streams(fleet.directory, shard.name())) {
      remedies[name] = user == StreamUser::mirror
                           ? "run `pgreshard mirror`, or `pgreshard mirror --stop`"
                           : "run `pgreshard resume` or a worker, or abort the move";
    }
    for (const Row& slot : slots) {
      problems.push_back(
          make_unread_slot_problem(fleet, shard.name(), slot, remedies[slot.text(0)]));
    }
  }
  return problems;
}

}  // namespace pgreshard

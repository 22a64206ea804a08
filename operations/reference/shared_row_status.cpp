#include "operations/reference/shared_row_status.hpp"

#include <fmt/format.h>

#include "mover/shared/reference_barrier.hpp"

namespace pgreshard {
namespace {

// A conflict can be a row lock or a cutover, and is retried every second.
constexpr Duration kMinReportedConflictAge = std::chrono::seconds(3);
constexpr Duration kMaxReferenceLag = std::chrono::seconds(30);

}  // namespace

void SharedRowStatus::add(SharedRowStatus other) {
  has_reference_writes = has_reference_writes || other.has_reference_writes;
  copies.append_range(std::move(other.copies));
  conflicts.append_range(std::move(other.conflicts));
}

Problems SharedRowStatus::list_problems(bool has_workers) const {
  Problems problems = conflicts;
  for (const auto& [shard, set_name, state] : copies) {
    if (set_name != kReferenceRowSetName || !has_reference_writes) {
      continue;
    }
    if (!has_workers && !(state && state->is_streaming)) {
      problems.push_back(
          {"shared-rows.no-worker", "shard " + shard,
           "reference rows are written on home, and no worker streams them to this shard",
           "start `pgreshard worker`, and keep it running"});
    } else if (!state || state->lag > kMaxReferenceLag) {
      problems.push_back(
          {"shared-rows.lag", "shard " + shard,
           state ? fmt::format("its reference rows are {} behind home", format_duration(state->lag))
                 : "the stream of the reference rows has not reached it yet",
           "see the worker's log, which has any error of the stream"});
    }
  }
  return problems;
}

SharedRowStatus read_shared_row_status(Session& shard, bool has_reference_rows) {
  SharedRowStatus status;
  if (shard.run("SELECT to_regclass('pgreshard.referential_actions')").front().is_null(0)) {
    return status;
  }
  const Rows identity = shard.run(fmt::format(
      "SELECT name = home, name = home AND {} FROM pgreshard.this_shard", kHasReferenceWrites));
  status.has_reference_writes = identity.front().boolean(1);
  if (has_reference_rows && !identity.front().boolean(0)) {
    const std::string name(kReferenceRowSetName);
    status.copies.push_back({shard.name(), name, find_shared_copy_state(shard, name)});
  }
  for (const Row row : shard.run("SELECT 'tenant ' || tenant FROM pgreshard.fenced_splits JOIN "
                                 "pgreshard.guards USING (tenant) "
                                 "WHERE state = 'away' ORDER BY 1")) {
    if (auto state = find_shared_copy_state(shard, row.text(0))) {
      status.copies.push_back({shard.name(), row.text(0), std::move(state)});
    }
  }
  status.conflicts = describe_row_conflicts(shard, kMinReportedConflictAge);
  return status;
}

}  // namespace pgreshard

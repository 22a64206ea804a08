#pragma once

#include <map>
#include <vector>

#include "core/directory/directory.hpp"
#include "mover/wave/wave_membership.hpp"
#include "operations/scheduler/scheduling_policy.hpp"

namespace pgreshard {

// Starts a Scheduler's moves within max_connections. A move that does not fit stays in the queue,
// with no thread and no lease, and `status` shows the reason.
class ConnectionGate {
 public:
  ConnectionGate(const Config& config, Directory& directory)
      : config_(config), directory_(directory) {}

  // acquire_wave_leases() for the longest prefix of `group` that fits, with its connections
  // reserved. A larger wave is preferred to a higher parallelism. An urgent move always gets its
  // lease, because its cutover may need recovery; it waits for connections afterwards.
  std::map<MoveId, WaveMembership> admit_group(const MoveGroup& group,
                                               const std::vector<MoveWork>& work);

 private:
  void queue_move(const MoveWork& move, const Admission& admission);

  const Config& config_;
  Directory& directory_;
  std::map<MoveId, Deadline> queued_since_;
};

// What a process with a Scheduler needs outside its moves and jobs.
ConnectionDemand get_scheduler_demand(const Config& config);

}  // namespace pgreshard

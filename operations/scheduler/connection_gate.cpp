#include "operations/scheduler/connection_gate.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/directory/budget/server_limits.hpp"
#include "mover/lease/connection_demand.hpp"

namespace pgreshard {
namespace {

// Moves that only follow take turns of this length, so that each slot advances.
constexpr Duration kFollowerTimeSlice = std::chrono::seconds(30);

const MoveWork& get_move_work(const std::vector<MoveWork>& work, MoveId move) {
  return *std::ranges::find(work, move, &MoveWork::id);
}

// Empty if the configuration lacks one of its shards, which run_move() reports.
ConnectionDemand find_move_demand(const Config& config, const MoveWork& move) {
  const std::vector<std::string> shards = config.shard_names();
  return std::ranges::contains(shards, move.source) &&
                 std::ranges::contains(shards, move.destination)
             ? get_move_demand(config, move.source, move.destination)
             : ConnectionDemand{};
}

}  // namespace

std::map<MoveId, WaveMembership> ConnectionGate::admit_group(const MoveGroup& group,
                                                             const std::vector<MoveWork>& work) {
  std::map<MoveId, ConnectionRequest> requests;
  MoveGroup admitted;
  ConnectionDemand total;
  ConnectionCounts limits;
  int parallelism = 1;
  for (const MoveId id : group) {
    const MoveWork& move = get_move_work(work, id);
    const ConnectionRequest& request = requests[id] =
        make_connection_request(config_, find_move_demand(config_, move));
    total.add(request.demand);
    limits.insert_range(request.limits);
    const FleetUsage usage = read_fleet_usage(directory_, limits, group);
    const Admission admission =
        admitted.empty() ? decide_admission(request, usage)
                         : Admission{fit_parallelism(total, request.max_parallelism, usage)};
    if (admission.parallelism == 0 && !move.is_urgent) {
      if (admitted.empty()) {
        queue_move(move, admission);
        return {};
      }
      break;
    }
    admitted.push_back(id);
    parallelism = std::max(admission.parallelism, 1);
  }
  std::map<MoveId, WaveMembership> memberships = acquire_wave_leases(config_, directory_, admitted);
  for (const auto& [move, membership] : memberships) {
    queued_since_.erase(move);
    requests.at(move).max_parallelism = parallelism;
    // If another process was faster, the move waits under its lease.
    membership.lease->try_reserve_connections(requests.at(move));
  }
  return memberships;
}

void ConnectionGate::queue_move(const MoveWork& move, const Admission& admission) {
  const auto [queued, is_new] = queued_since_.try_emplace(move.id, Clock::now());
  if (is_new) {
    spdlog::info("move {} is queued: it {}", move.id.value, admission.reason);
  }
  publish_queue_reason(directory_, move.id, admission.reason);
  if (!(move.is_idle || move.is_reverse_replication) ||
      Clock::now() >= queued->second + kFollowerTimeSlice) {
    preempt_idle_moves(directory_, admission.blocking_server, move.id);
  }
}

ConnectionDemand get_scheduler_demand(const Config& config) {
  ConnectionDemand demand = get_process_demand(config, config.shard_names());
  demand.add(get_directory_server_name(config), 1);  // holds its advisory locks
  return demand;
}

}  // namespace pgreshard

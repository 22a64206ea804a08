#include "operations/scheduler/scheduling_policy.hpp"

#include <algorithm>

namespace pgreshard {
namespace {

bool ignores_limits(const MoveWork& move, SchedulerMode mode) {
  return move.is_urgent || move.is_reverse_replication ||
         (move.has_stream && mode != SchedulerMode::resume);
}

bool can_form_wave(const MoveWork& left, const MoveWork& right) {
  return left.is_new && right.is_new && left.source == right.source &&
         left.destination != right.destination;
}

}  // namespace

ConcurrencyLimits::ConcurrencyLimits(const Config& config) {
  for (const ShardConfig& shard : config.shards) {
    capacity_[shard.name] = shard.max_moves;
  }
}

bool ConcurrencyLimits::has_capacity(const std::string& source,
                                     const std::string& destination) const {
  const auto is_below_limit = [&](const std::string& shard) {
    return capacity_.contains(shard) && capacity_.at(shard) > 0;
  };
  return is_below_limit(source) && is_below_limit(destination);
}

void ConcurrencyLimits::add_move(const std::string& source, const std::string& destination) {
  --capacity_[source];
  --capacity_[destination];
}

bool uses_capacity(const MoveWork& move) {
  return !move.is_reverse_replication && !move.has_alarm && !move.is_idle;
}

std::vector<MoveGroup> group_moves(ConcurrencyLimits limits, std::vector<MoveWork> queue,
                                   SchedulerMode mode) {
  std::ranges::stable_sort(queue, {}, [&](const MoveWork& move) {
    return std::pair(!move.is_urgent, !ignores_limits(move, mode));
  });
  const auto may_start = [&](const MoveWork& move) {
    return ignores_limits(move, mode) || limits.has_capacity(move.source, move.destination);
  };
  std::vector<MoveGroup> groups;
  for (auto first = queue.begin();
       (first = std::ranges::find_if(queue, may_start)) != queue.end();) {
    std::vector<MoveWork> members;
    const std::optional<MoveId> wave = first->wave;
    for (auto move = queue.begin(); move != queue.end();) {
      const bool joins =
          wave ? move->wave == wave
               : may_start(*move) &&
                     std::ranges::all_of(members, std::bind_front(can_form_wave, std::cref(*move)));
      if (!joins) {
        ++move;
        continue;
      }
      if (uses_capacity(*move)) {
        limits.add_move(move->source, move->destination);
      }
      members.push_back(std::move(*move));
      move = queue.erase(move);
    }
    std::ranges::transform(members, std::back_inserter(groups.emplace_back()), &MoveWork::id);
  }
  return groups;
}

std::vector<MoveGroup> select_moves(const Config& config, std::vector<MoveWork> work,
                                    const LocalMoves& local, SchedulerMode mode) {
  const bool is_worker = mode == SchedulerMode::worker;
  ConcurrencyLimits limits(config);
  std::vector<MoveWork> queue;
  for (MoveWork& move : work) {
    const bool is_running = local.running.contains(move.id);
    const bool is_startable = local.startable.contains(move.id) && !move.is_leased;
    if (!is_worker && (is_running || is_startable)) {
      // The operator has asked for this move, so it no longer waits for the operator.
      move.has_alarm = move.is_idle = false;
    }
    if (is_startable) {
      queue.push_back(std::move(move));
    } else if (uses_capacity(move) &&
               // A worker restarts a failed move that has a slot regardless of the limits.
               (move.is_leased || is_running || (is_worker && move.has_stream))) {
      limits.add_move(move.source, move.destination);
    }
  }
  return group_moves(std::move(limits), std::move(queue), mode);
}

}  // namespace pgreshard

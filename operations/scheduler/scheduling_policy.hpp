#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/directory/moves/work.hpp"

// The Scheduler's decisions, as pure functions: which moves may start, and which form a wave.
namespace pgreshard {

enum class SchedulerMode {
  worker,  // runs every move that is due
  apply,   // runs the submitted moves, unless a worker does
  resume,  // runs the submitted moves; even those that have a slot keep to max_moves
};

// Counts the moves from or to each shard against its max_moves.
class ConcurrencyLimits {
 public:
  explicit ConcurrencyLimits(const Config& config);

  // False if the configuration lacks either shard.
  [[nodiscard]] bool has_capacity(const std::string& source, const std::string& destination) const;
  void add_move(const std::string& source, const std::string& destination);

 private:
  std::map<std::string, int> capacity_;
};

// Whether a running move counts against max_moves. One that waits for the operator does not,
// because it would block its shards indefinitely.
bool uses_capacity(const MoveWork& move);

// Moves that start together. More than one is a wave.
using MoveGroup = std::vector<MoveId>;

// The moves of `queue` that may start, in the order of `queue` but urgent ones first.
// - An urgent move, reverse replication and a move whose slot retains WAL ignore `limits`.
// - The moves that read one shared slot stay together.
// - New moves from one source to distinct destinations form a wave; a later move skips ahead to
//   join one.
std::vector<MoveGroup> group_moves(ConcurrencyLimits limits, std::vector<MoveWork> queue,
                                   SchedulerMode mode);

// What one Scheduler knows beyond the directory.
struct LocalMoves {
  std::set<MoveId> running;    // on its threads; between two attempts they hold no lease
  std::set<MoveId> startable;  // those that it would start if max_moves allowed
};

// group_moves() for the startable moves, given the capacity that the rest of `work` uses.
std::vector<MoveGroup> select_moves(const Config& config, std::vector<MoveWork> work,
                                    const LocalMoves& local, SchedulerMode mode);

}  // namespace pgreshard

#include "operations/scheduler/reverse_replication.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>

#include "core/postgres/connection/session.hpp"
#include "core/util/system/interrupt.hpp"
#include "mover/rollback/prepared_reverse.hpp"
#include "mover/rollback/rollback.hpp"

namespace pgreshard {

bool start_next_reverse_replication(const Config& config, Directory& directory) {
  std::vector<MoveWork> work = find_work(directory);
  std::set<std::string> excluded;  // shards from which none can start now
  for (const MoveWork& move : work) {
    if (move.is_reverse_replication && !move.has_stream && !move.has_alarm) {
      excluded.insert(move.source);  // its slot is not counted yet
    }
  }
  // The newest are the likeliest to be rolled back.
  std::ranges::reverse(work);
  std::exception_ptr refusal;
  for (const MoveWork& move : work) {
    if (!move.is_in_hold || excluded.contains(move.destination) ||
        !is_below_max_standbys(config, work, move.destination, move.source)) {
      continue;
    }
    const Tenants tenants = find_reverse_replication_candidates(directory, move.id);
    const ShardConfig& owner = config.shard(move.destination);
    try {
      if (!tenants.empty() && has_spare_stream(owner)) {
        start_reverse_replication(config, directory, load_move(directory, move.id), tenants);
        return true;
      }
    } catch (const ConcurrentMoveError&) {
      return false;  // another worker has stored it
    } catch (const PreconditionError&) {
      refusal = std::current_exception();
      continue;  // it holds up no older move
    } catch (const OperationError& error) {
      check_interrupt();
      spdlog::warn("reverse replication for move {}: {}", move.id.value, error.what());
    }
    if (!tenants.empty()) {
      excluded.insert(owner.name);
    }
  }
  if (refusal) {
    std::rethrow_exception(refusal);
  }
  return false;
}

}  // namespace pgreshard

#include "mover/stages/stages.hpp"

#include <spdlog/spdlog.h>

#include "core/directory/routes/routes.hpp"
#include "cutover/protocol/cutover_protocol.hpp"
#include "cutover/protocol/lost_shard.hpp"

namespace pgreshard {
namespace {

CutoverProtocol make_recovery_protocol(LeasedMove& move) {
  return {
      move.config(),        move.directory(),          std::make_shared<ShardingSchema>(),
      move.record().source, move.record().destination, move.get_stream_config().session_options()};
}

// While one shard is down, lets each tenant write on the other if its route leads there.
void serve_from_reachable_shard(LeasedMove& move, const Tenants& tenants) {
  for (const auto& [owner, owned] : group_by_owner(move.directory(), tenants)) {
    try {
      serve_from_survivor(move.config(), move.directory(), tenants, owner);
    } catch (const ConnectionLost& error) {
      spdlog::debug("{}", error.what());
    }
  }
}

}  // namespace

void recover_cutovers(LeasedMove& move) {
  const Tenants uncertain = move.record().get_tenants_in(Stage::cutover);
  if (uncertain.empty()) {
    return;
  }
  const StreamConfig stream_config = move.get_stream_config();
  Tenants moved;
  try {
    Session source(stream_config.source, stream_config.session_options());
    terminate_previous_lease_holders(source, stream_config);
    moved = make_recovery_protocol(move).recover(uncertain);
  } catch (const ConnectionLost&) {
    serve_from_reachable_shard(move, uncertain);
    throw;
  }
  record_hold(move, moved, {});
}

void cancel_cutover(LeasedMove& move, const Tenants& tenants) {
  if (!tenants.empty()) {
    make_recovery_protocol(move).cancel_cutover(tenants);
  }
}

}  // namespace pgreshard

#include "mover/wave/wave_membership.hpp"

#include <algorithm>

namespace pgreshard {

std::map<MoveId, WaveMembership> acquire_wave_leases(const Config& config, Directory& directory,
                                                     const std::vector<MoveId>& moves) {
  std::map<MoveId, WaveMembership> memberships;
  try {
    for (const MoveId move : moves) {
      memberships[move].lease = std::make_unique<Lease>(config, move, Lease::AcquireMode::try_once);
    }
  } catch (const LeaseTaken&) {
    return {};
  }
  if (moves.size() == 1) {
    return memberships;
  }
  std::vector<FencingToken> tokens;
  Tenants tenants;
  for (const auto& [move, membership] : memberships) {
    tokens.push_back(membership.lease->get_fencing_token());
    tenants.append_range(load_move(directory, move).get_copying_tenants());
  }
  const bool is_new = form_wave(directory, tokens);
  const Move first = load_move(directory, moves.front());
  // A shared slot would be confirmed past the changes of a reader that is not among its
  // subscribers.
  if (!first.wave ||
      !std::ranges::is_permutation(find_slot_readers(directory, *first.wave), moves)) {
    return memberships;
  }
  const auto slot = std::make_shared<SharedSlot>(
      config.shard(first.source), format_stream_name(directory.installation(), *first.wave),
      is_new);
  const auto scan = std::make_shared<SharedScan>(std::move(tenants));
  for (auto& [move, membership] : memberships) {
    membership.subscriber = std::make_unique<SharedSlot::Subscriber>(slot);
    membership.scan = std::make_unique<SharedScan::Member>(scan);
  }
  return memberships;
}

}  // namespace pgreshard

#pragma once

#include <map>
#include <memory>
#include <vector>

#include "copier/backfill/shared_scan.hpp"
#include "copier/decode/shared_slot.hpp"
#include "core/directory/moves/lease.hpp"

namespace pgreshard {

// What a move holds before it starts to run. `subscriber` and `scan` are null for a move that runs
// alone; `lease` is null too if the move has yet to acquire it.
struct WaveMembership {
  std::unique_ptr<Lease> lease;
  std::unique_ptr<SharedSlot::Subscriber> subscriber;
  std::unique_ptr<SharedScan::Member> scan;
};

// Acquires the leases of all `moves`, or of none if one is taken. Several moves get a shared slot
// and scan if they are all new, or are exactly the readers of an existing wave's slot; the caller
// must then run them concurrently. Precondition: they have one source and distinct destinations.
std::map<MoveId, WaveMembership> acquire_wave_leases(const Config& config, Directory& directory,
                                                     const std::vector<MoveId>& moves);

}  // namespace pgreshard

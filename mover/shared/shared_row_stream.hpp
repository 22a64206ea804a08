#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/directory/directory.hpp"
#include "mover/shared/shared_row_copy.hpp"

// One temporary slot on the origin feeds every copy of a set of shared rows.
//
//   walsender -> SharedRowDecoder -> a TransactionQueue and a SharedRowFollower for each copy
//
// A follower commits whole transactions, in one of three ways, each the fallback of the one before:
//
// 1. From the values in the stream: insertions and updates of reference tables.
// 2. At a sync point, by fetching the changed keys: deletions, key updates, partly shared tables,
//    and rows that the first way failed to write. Referential actions run here.
// 3. The same, after a comparison by checksum: at its start, and after an error or an overflow.
//
// Nothing is stored for a successor but each copy's position, which clients and cutovers wait on.
namespace pgreshard {

struct SharedRowStreamConfig {
  std::string origin;
  std::optional<TenantId> base;  // nullopt for the reference rows
  std::vector<SharedRowTarget> targets;
};

// Returns at once if another process runs the same stream, or if the set is empty. Otherwise runs
// until it is interrupted or fails, or the set has another origin.
void run_shared_row_stream(const Config& config, const Installation& installation,
                           const SharedRowStreamConfig& stream);

// The publications that killed processes have left. Those of running streams stay, unless
// `drop_all`.
void drop_shared_row_publications(Session& shard, const Installation& installation, bool drop_all);

}  // namespace pgreshard

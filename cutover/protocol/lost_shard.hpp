#pragma once

#include <string>

#include "core/directory/directory.hpp"

// Recovery when a shard is unreachable, and so cannot be fenced.
namespace pgreshard {

// For a cutover that was interrupted, while its other shard is down: lets `survivor` serve those of
// the tenants that it certainly owns. A full recovery must still follow.
void serve_from_survivor(const Config& config, Directory& directory, const Tenants& tenants,
                         const std::string& survivor);

// Makes `new_owner`, which holds an old copy, the owner of `tenants` without contacting `lost`. The
// directory records that `lost` must still be fenced: see load_pending_fences(). Also reopens a
// source whose cutover to `lost` never ended. Idempotent.
void take_from_lost_shard(const Config& config, Directory& directory, const Tenants& tenants,
                          const std::string& lost, const std::string& new_owner);

// Applies the pending fences on the lost shards that are reachable again, and logs a warning.
// Returns the number of tenants fenced. Opens no connection if none is pending.
std::size_t fence_returned_shards(const Config& config, Directory& directory);

}  // namespace pgreshard

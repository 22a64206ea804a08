#pragma once

#include "core/directory/directory.hpp"
#include "core/ownership/sharding_schema.hpp"

// A split tenant's base has one writer. Its rows that buckets can reference are replicated,
// read-only, to each other shard that holds a bucket. These functions do nothing on a shard that
// owns the base or is receiving it.
namespace pgreshard {

// Compares the parent rows on `shard` with their owner's and repairs them, if it holds a bucket.
// Returns the rows that are retained for its buckets. Throws PreconditionError if it rejects a row.
Problems replicate_parent_rows(const Config& config, Directory& directory, const TenantId& base,
                               const std::string& shard);

// The same for every split tenant and shard.
void replicate_all_parent_rows(const Config& config, Directory& directory);

// Deletes the replicated rows on `shard`, if it no longer holds any part of the tenant.
void delete_replicated_parent_rows(const Config& config, const TenantId& base,
                                   const std::string& shard);

}  // namespace pgreshard

#pragma once

#include "copier/decode/sync_point.hpp"
#include "copier/stream_config.hpp"
#include "core/ownership/sharding_schema.hpp"

// A stream whose destination is known to equal its source, so that a ReplicationStream resumes it
// with no backfill and no repair.
namespace pgreshard {

// Creates the slot and the publications, and stores every table as copied. `sync_points` must be
// older than `sharding_schema`, which is the source's. Throws TimedOut if an open transaction or a
// lock on the source delays it past `deadline`.
void create_equal_copy_stream(const StreamConfig& stream_config, SyncPointFactory& sync_points,
                              const ShardingSchema& sharding_schema, Deadline deadline);

// Makes the stream skip all that `source` has committed so far.
void skip_past_commits(const StreamConfig& stream_config, Session& source, Session& destination);

}  // namespace pgreshard

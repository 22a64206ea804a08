#pragma once

#include <list>
#include <memory>

#include "operations/install/install_format.hpp"
#include "operations/install/install_sequences.hpp"

// The steps of `install` that depend on the application's tables, and so follow each migration too.
namespace pgreshard {

struct ConnectedShard {
  const Endpoint& endpoint;
  Session session;
  ShardRecord record;
  std::shared_ptr<const ShardingSchema> sharding_schema;  // null while the shard is empty
};
using ConnectedShards = std::list<ConnectedShard>;  // home first

// The key of the advisory lock on home under which rules are published and fences are changed.
inline constexpr const char* kInstallLockKey = "hashtextextended('pgreshard install', 0)";

// Gives the tables their replica identities and fences. Precondition: `shard.sharding_schema`.
void fence_tables(ConnectedShard& shard, bool is_home, Steps& steps);

std::vector<SequenceShard> get_sequence_shards(ConnectedShards& shards);

// Merges the rows that have become reference rows into home's, and then copies the reference and
// seed tables from home. Returns the conflicts that the operator must resolve.
Problems synchronize_global_tables(const Config& config, Directory& directory,
                                   ConnectedShards& shards, Steps& steps);

}  // namespace pgreshard

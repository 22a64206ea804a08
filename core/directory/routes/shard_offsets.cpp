#include "core/directory/routes/shard_offsets.hpp"

namespace pgreshard {

ShardOffsets get_shard_offsets(const Config& config,
                               const std::optional<Installation>& installation) {
  ShardOffsets offsets{config.sequences.stride};
  if (installation) {
    offsets.stride = installation->stride;
    for (const Installation::Shard& shard : installation->shards) {
      offsets.by_shard[shard.name] = shard.sequence_offset;
    }
  }
  offsets.add_shard(config.default_home().name);
  for (const ShardConfig& shard : config.shards) {
    offsets.add_shard(shard.name);
  }
  return offsets;
}

}  // namespace pgreshard

#include "mover/monitors/wal_limits.hpp"

#include <spdlog/spdlog.h>

#include <map>
#include <vector>

#include "copier/decode/stream.hpp"
#include "core/directory/moves/streams.hpp"
#include "core/postgres/replication/slot.hpp"
#include "core/util/system/parallel.hpp"

namespace pgreshard {

std::int64_t enforce_wal_limit(const Config& config, Session& source, const std::string& slot) {
  const std::int64_t bytes = find_slot(source, slot).value_or(SlotState{}).retained_bytes;
  if (bytes > config.move.max_retained_wal) {
    spdlog::warn(
        "slot {} retains {} of WAL on {}, more than max_retained_wal ({}); dropping it "
        "[slot.wal-limit]",
        slot, format_bytes(bytes), source.name(), format_bytes(config.move.max_retained_wal));
    drop_slot(source, slot);
  }
  return bytes;
}

void enforce_all_wal_limits(const Config& config) {
  Directory directory(config);
  std::vector<std::map<std::string, StreamUser>> streams;
  for (const ShardConfig& shard : config.shards) {
    streams.push_back(load_recorded_streams(directory, shard.name));
  }
  for_each_item(config.shards.size(), config.shards.size(), [&](std::size_t item, std::size_t) {
    const ShardConfig& shard = config.shards[item];
    if (streams[item].empty()) {
      return;
    }
    try {
      Session source(shard);
      for (const auto& [slot, user] : streams[item]) {
        enforce_wal_limit(config, source, slot);
      }
    } catch (const ConnectionLost& error) {
      spdlog::debug("{}", error.what());
    }
  });
}

void drop_ended_streams(Directory& directory, Session& shard) {
  // A stream is recorded before it is made, so the shard is read first.
  const Rows found = shard.query(
      "SELECT pubname FROM pg_publication WHERE pubname ~ $1 UNION SELECT slot_name FROM "
      "pg_replication_slots WHERE slot_name ~ $1 AND database = current_database()",
      {get_stream_name_pattern(directory.installation())});
  if (found.empty()) {
    return;
  }
  const auto recorded = load_recorded_streams(directory, shard.name());
  for (const Row& row : found) {
    if (!recorded.contains(row.text(0))) {
      spdlog::warn("{} still has the stream {}, which no move needs; dropping it", shard.name(),
                   row.view(0));
      drop_stream(shard, row.text(0));
    }
  }
}

}  // namespace pgreshard

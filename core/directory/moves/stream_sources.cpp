#include "core/directory/moves/stream_sources.hpp"

#include "core/directory/store.hpp"

namespace pgreshard {

std::set<std::string> find_stream_sources(Directory& directory) {
  std::set<std::string> shards;
  for (const auto& row : directory.store().query(
           "SELECT source FROM pgreshard.moves WHERE has_stream "
           "UNION SELECT destination FROM pgreshard.moves WHERE prepared_reverse IS NOT NULL "
           "UNION SELECT shard FROM pgreshard.mirror_feeds")) {
    shards.emplace(row[0].c_str());
  }
  return shards;
}

}  // namespace pgreshard

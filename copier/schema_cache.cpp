#include "copier/schema_cache.hpp"

#include "copier/sql/shape_fingerprint.hpp"
#include "core/ownership/schema_reader.hpp"

namespace pgreshard {
std::string read_shape_fingerprint(Session& shard) {
  return shard.run(std::string(sql::shape_fingerprint)).front().text(0);
}

SchemaCache::Schema SchemaCache::get_schema(Session& shard, const Config& config) {
  const auto cached = entries_.find(shard.name());
  if (cached != entries_.end() && cached->second.fingerprint == read_shape_fingerprint(shard) &&
      cached->second.schema->splits == read_splits(shard)) {
    return cached->second.schema;
  }
  return refresh_schema(shard, [&] { return read_sharding_schema(shard, config); });
}

SchemaCache::Schema SchemaCache::refresh_schema(Session& shard,
                                                const std::function<Schema()>& read) {
  // The fingerprint comes first, so that a change during `read` invalidates the entry.
  std::string fingerprint = read_shape_fingerprint(shard);
  Schema schema = read();
  entries_[shard.name()] = {std::move(fingerprint), schema};
  return schema;
}

}  // namespace pgreshard

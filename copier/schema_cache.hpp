#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "core/config/config.hpp"
#include "core/ownership/sharding_schema.hpp"
#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// Changes with the definition of any table of an installed shard.
std::string read_shape_fingerprint(Session& shard);

// The last ShardingSchema that was read from each shard, with a fingerprint of the catalog from
// before that read. Only the size estimates of a cached schema can be outdated. For one
// configuration, installed shards, and one thread at a time.
class SchemaCache {
 public:
  using Schema = std::shared_ptr<const ShardingSchema>;

  // read_sharding_schema(), unless the catalog and the splits of `shard` are unchanged.
  Schema get_schema(Session& shard, const Config& config);
  // Always calls `read`, which must read the schema of `shard`, and caches the result.
  Schema refresh_schema(Session& shard, const std::function<Schema()>& read);

 private:
  struct Entry {
    std::string fingerprint;
    Schema schema;
  };

  std::map<std::string, Entry> entries_;  // by the shard's name
};

}  // namespace pgreshard

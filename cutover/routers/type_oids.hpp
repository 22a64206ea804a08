#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/config/config.hpp"

namespace pgreshard {

// Each database gives its own OIDs to enums, domains and extensions' types. Many drivers read them
// once for each connection, and a router's client connection outlives a change of shard.
class TypeOids {
 public:
  explicit TypeOids(const Config& config) : config_(config) {}

  // Whether OIDs that a client cached on shard `from` may be wrong on shard `to`. False if
  // accept.differences lists `type_oids`. A shard that is down is assumed to differ from one that
  // has such types. Each shard is read once until invalidate_cache().
  bool differ(const std::string& from, const std::string& to);
  void invalidate_cache() { oids_.clear(); }

 private:
  const std::optional<std::string>& read_oids(const std::string& shard);

  const Config& config_;
  std::map<std::string, std::optional<std::string>> oids_;
};

}  // namespace pgreshard

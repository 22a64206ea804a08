#pragma once

#include <map>
#include <string>

#include "core/config/config.hpp"

namespace pgreshard {

// Where a router finds a database. It logs in as its client, so this holds no user and no password.
struct ShardAddress {
  std::string host;
  std::string port;
  std::string database;
  bool operator==(const ShardAddress&) const = default;
};

using ShardAddresses = std::map<std::string, ShardAddress>;

// By shard name: the `pooler_target`, or else the address in the URL. Throws PreconditionError for
// a URL with several hosts, because a router cannot tell which is the primary. It may wait for a
// name server, so call it before a pause.
ShardAddresses resolve_shard_addresses(const Config& config);

}  // namespace pgreshard

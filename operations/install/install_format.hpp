#pragma once

#include <optional>
#include <string>

#include "core/directory/directory.hpp"
#include "core/postgres/connection/session.hpp"

// The versioned `pgreshard` schema of a shard.
namespace pgreshard {

struct ShardRecord {
  int format = 0;  // 0 before install
  std::string tenant_type;
  bool seeded = false;

  [[nodiscard]] bool is_current(const std::string& expected_tenant_type) const;
};

// Refuses a newer format, and a database that was installed under another name or in another fleet.
ShardRecord read_shard_record(Session& shard, const std::optional<Installation>& installation);

// Creates the schema or migrates it to this release's format, in one transaction.
void install_shard_schema(Session& shard, const Installation& installation,
                          const std::string& tenant_type);

}  // namespace pgreshard

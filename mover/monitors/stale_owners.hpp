#pragma once

#include <map>
#include <string>

#include "core/directory/directory.hpp"
#include "core/util/errors.hpp"

// A stale owner is a shard that lost a cutover's commits in a failover or a restore, and so accepts
// the writes of a tenant that has left it.
namespace pgreshard {

class StaleOwnerMonitor {
 public:
  // Fences such tenants on each reachable shard, unless the same server was checked recently. If a
  // move could still overwrite or delete their rows, the guard is only closed, which stops that
  // move too; returns the problems of those tenants, and raises their alarms. Also drops the
  // streams of ended moves.
  Problems check_shards(const Config& config);

  // The error for each shard that the last call could not check.
  [[nodiscard]] const std::map<std::string, std::string>& get_unchecked_shards() const {
    return unchecked_shards_;
  }

 private:
  struct LastCheck {
    std::string server_start;
    Deadline next;
  };
  std::map<std::string, LastCheck> last_checks_;
  std::map<std::string, std::string> unchecked_shards_;
};

// Records the operator's decision that the rows behind a guard closed in this way are not needed.
void release_stale_owners(const Config& config, Directory& directory, const Tenants& tenants);

// Of the tenants, which are routed elsewhere, those that the shard still claims.
Problems find_stale_owners(const Endpoint& shard, const Tenants& tenants);

}  // namespace pgreshard

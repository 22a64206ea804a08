#pragma once

#include <string>

#include "core/config/config.hpp"
#include "core/model/action.hpp"
#include "core/postgres/connection/session.hpp"
#include "core/util/errors.hpp"

namespace pgreshard {

struct UninstallRequest {
  std::string shard;         // empty: every shard, and the directory
  bool drop_fences = false;  // the operator confirms that no client has a stale route
  bool dry_run = false;
};

// Adds an error for each object of the application that depends on one of ours.
void find_dependents(Session& session, Problems& problems);

// Removes the fences and our schema, and returns what that took. The application may have come to
// rely on the sequence spacing, the replica identities and the routers' aliases, so those stay.
Actions uninstall_fleet(const Config& config, const UninstallRequest& request);

}  // namespace pgreshard

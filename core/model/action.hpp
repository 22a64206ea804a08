#pragma once

#include <string>
#include <vector>

namespace pgreshard {

// One thing that a command would do, for --dry-run.
struct Action {
  std::string shard;
  std::string what;
  std::string locks;  // empty if it takes none that the application could notice
};
using Actions = std::vector<Action>;

}  // namespace pgreshard

#include "planner/separate_directory.hpp"

#include <algorithm>

namespace pgreshard {

bool is_installed_shard(Session& database) {
  return !database
              .run(
                  "SELECT FROM pg_class"
                  " WHERE relname = 'this_shard' AND relnamespace = to_regnamespace('pgreshard')")
              .empty();
}

std::unique_ptr<Session> connect_to_separate_directory(const CheckContext& context) {
  const std::optional<Endpoint>& directory = context.config.directory;
  if (!directory || context.phase == CheckPhase::move ||
      std::ranges::contains(context.config.shards, directory->connection, &Endpoint::connection)) {
    return nullptr;
  }
  try {
    auto session = std::make_unique<Session>(*directory);
    return is_installed_shard(*session) ? nullptr : std::move(session);
  } catch (const ConnectionLost&) {
    if (context.phase != CheckPhase::check) {
      throw;
    }
    return nullptr;
  }
}

}  // namespace pgreshard

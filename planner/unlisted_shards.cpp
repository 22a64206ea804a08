#include "planner/unlisted_shards.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/directory/moves/moves.hpp"
#include "core/directory/routes/routes.hpp"

namespace pgreshard {

Problems find_unlisted_shards(const Config& config, Directory& directory) {
  const std::optional<Installation> installation = directory.find_installation();
  if (!installation) {
    return {};
  }
  const std::vector<std::string> listed = config.shard_names();
  Problems problems;
  for (const Installation::Shard& shard : installation->shards) {
    if (std::ranges::contains(listed, shard.name)) {
      continue;
    }
    if (const Tenants served = find_tenants_routed_to(directory, shard.name); !served.empty()) {
      problems.push_back({"directory.unlisted-shard", shard.name,
                          fmt::format("serves {}, but is not in {}", describe(served), config.path),
                          "list it under shards until `pgreshard plan --drain` has emptied it"});
      continue;
    }
    const std::vector<Move> moves = load_live_moves(directory);
    const auto move = std::ranges::find_if(moves, [&](const Move& each) {
      return each.source == shard.name || each.destination == shard.name;
    });
    if (move != moves.end()) {
      problems.push_back({"directory.unlisted-shard", shard.name,
                          fmt::format("is the {} of move {}, which has not ended, but is not in {}",
                                      move->source == shard.name ? "source" : "destination",
                                      move->id.value, config.path),
                          "list it under shards until `pgreshard cleanup` or `pgreshard abort` has "
                          "ended that move"});
    }
  }
  return problems;
}

}  // namespace pgreshard

#include <fmt/format.h>

#include "core/ownership/fence_state.hpp"
#include "verifier/audit.hpp"

// Every table that needs a fence has one that is enabled and current.
namespace pgreshard {

Problems audit_fences(const AuditedFleet& fleet) {
  Problems problems;
  for (const AuditedShard& shard : fleet.shards) {
    for (const ClassifiedTable* table :
         find_unfenced_tables(*shard.session, *shard.sharding_schema, shard.is_home)) {
      problems.push_back({"fences", fmt::format("{} on {}", table->name.display(), shard.name()),
                          "its fence is missing, disabled or out of date, so it takes writes that "
                          "belong on another shard",
                          "run `pgreshard install`"});
    }
  }
  return problems;
}

}  // namespace pgreshard

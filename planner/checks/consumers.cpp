#include <fmt/format.h>

#include <algorithm>

#include "planner/check_context.hpp"

namespace pgreshard {
namespace {

void check_consumers(const CheckContext& context, Findings& findings) {
  const std::vector<std::string>& accepted = context.config.accept.slots;
  for (const InspectedShard& shard : context.shards) {
    for (const Row& slot :
         shard.session->run("SELECT slot_name FROM pg_replication_slots WHERE database ="
                            " current_database() AND slot_name !~ '^pgreshard_' ORDER BY 1")) {
      if (!std::ranges::contains(accepted, slot.view(0))) {
        findings.error(
            "slot", fmt::format("the slot {} on {}", slot.view(0), shard.name()),
            "its consumer will see a move's copies as inserts, and its cleanup as deletes",
            fmt::format("unless it should replicate those too, make it skip transactions that open "
                        "with a logical message of prefix "
                        "pgreshard; then list {} under accept.slots",
                        slot.view(0)));
      }
    }
    for (const Row& subscription : shard.session->run(
             "SELECT quote_ident(subname) FROM pg_subscription JOIN pg_database d"
             " ON d.oid = subdbid WHERE datname = current_database() AND subenabled")) {
      findings.warning(fmt::format("the subscription {} on {}", subscription.view(0), shard.name()),
                       "writes with triggers off, so the fence cannot stop it",
                       "keep the rows of moving tenants out of it");
    }
  }
}

const RegisterCheck kConsumers("consumers", check_consumers);

}  // namespace
}  // namespace pgreshard

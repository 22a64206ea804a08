#include <fmt/format.h>

#include "core/util/spelling.hpp"
#include "core/util/sql_text.hpp"
#include "planner/check_context.hpp"
#include "planner/per_shard_constraints.hpp"

namespace pgreshard {
namespace {

void check_unique_per_shard(const CheckContext& context, Findings& findings) {
  const AcceptConfig& accept = context.config.accept;
  // `init` may have written the list, so the operator sees it once more before anything changes.
  const bool reminds = context.phase == CheckPhase::check && !context.origin().installed;
  if (accept.all_unique_per_shard && !reminds) {
    return;
  }
  std::vector<std::string> accepted;
  for (const auto& [table, index] :
       find_per_shard_constraints(context.origin().get_sequences(context.config.sequences),
                                  *context.sharding_schema, context.config.sequences)) {
    if (accept.all_unique_per_shard ||
        is_accepted(accept.unique_per_shard, table->name, index->name)) {
      accepted.push_back(format_display_name(index->name));
    } else {
      findings.error(
          table->name.display(),
          fmt::format("{} will hold within each shard only: two shards can take the same "
                      "value, and a move between them then stops",
                      format_display_name(index->name)),
          fmt::format("add the tenant to it, or list {} under accept.unique_per_shard",
                      format_yaml_scalar(index->name)));
    }
  }
  if (!accepted.empty() && reminds) {
    findings.warning(format_name_sample(accepted),
                     "will hold within each shard only, which accept.unique_per_shard allows",
                     "if the application needs one to hold everywhere, remove it from that list");
  }
}

const RegisterCheck kUniquePerShard("unique-per-shard", check_unique_per_shard);

}  // namespace
}  // namespace pgreshard

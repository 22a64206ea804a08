#include "planner/shard_format.hpp"

#include <fmt/format.h>

#include "planner/check_context.hpp"

namespace pgreshard {
namespace {

void check_shard_formats(const CheckContext& context, Findings& findings) {
  for (const InspectedShard& shard : context.shards) {
    if (!shard.installed) {
      continue;
    }
    for (const Row& row : shard.session->run("SELECT format FROM pgreshard.this_shard")) {
      const std::int64_t format = row.integer(0);
      if (format > kShardFormat) {
        findings.add({make_newer_format_problem(shard.name(), format)});
      } else if (format < kShardFormat && context.phase != CheckPhase::install) {
        findings.error("older", "shard " + shard.name(),
                       fmt::format("has the older format {}", format),
                       "run `pgreshard install` to migrate it");
      }
    }
  }
}

const RegisterCheck kShardFormats("format", check_shard_formats);

}  // namespace

Problem make_newer_format_problem(const std::string& shard, std::int64_t format) {
  return {
      "format.newer", "shard " + shard,
      fmt::format("has format {}, and this release reads formats up to {}", format, kShardFormat),
      "use the newer pgreshard that wrote it"};
}

}  // namespace pgreshard

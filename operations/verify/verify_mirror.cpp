#include "operations/verify/verify_mirror.hpp"

#include <fmt/format.h>

#include "core/ownership/schema_reader.hpp"
#include "mover/verification/comparison.hpp"
#include "operations/mirror/mirror_run.hpp"
#include "operations/mirror/mirror_setup.hpp"
#include "verifier/audit.hpp"

namespace pgreshard {
namespace {

constexpr const char* kMirrorRemedy =
    "find what wrote to the mirror, then run `pgreshard mirror --repair`";

void verify_feed(Directory& directory, const VerifyRequest& request, const FeedPlan& plan,
                 const std::string& part, VerifyReport& report) {
  // Checked before the lease, so that a password missing on this host raises no alarm on a healthy
  // feed.
  Session probe(plan.mirror);
  require_mirror(probe, plan.mirror_id);
  Comparison result;
  const bool is_fed =
      run_with_leased_feed(plan, Lease::AcquireMode::preempt, [&](MirrorFeed& feed) {
        feed.synchronize();
        result =
            compare_in_rounds(plan.config, directory,
                              {plan.move, "mirror", request.show_values, request.deadline}, feed);
        return RunResult::finished;
      });
  if (!is_fed) {
    return;
  }
  report.rows += result.rows;
  report.compared.push_back(
      {part, fmt::format("{} rows of {} against the mirror{}", result.rows, plan.shard,
                         result.resumed ? ", from where an earlier run stopped" : "")});
  if (!result.finished) {
    report.not_compared.push_back({part, "the rest of the rows, for lack of time"});
  }
  report.add_problems(result.differences.problems(plan.mirror.name, kMirrorRemedy));
  report.add_problems(result.violations);
  report.differences.push_back({plan.move, plan.mirror.name, std::move(result.differences)});
}

// To this audit, the mirror is one more shard.
void verify_mirrored_references(const Config& config, Directory& directory, const Endpoint& mirror,
                                VerifyReport& report) {
  Config with_mirror = config;
  with_mirror.shards.push_back({mirror});
  AuditedFleet fleet{with_mirror, directory};
  auto home = std::make_unique<Session>(config.default_home());
  const std::shared_ptr<const ShardingSchema> sharding_schema = read_sharding_schema(*home, config);
  fleet.shards.push_back({std::move(home), sharding_schema, true});
  fleet.shards.push_back({std::make_unique<Session>(mirror), sharding_schema});
  Problems problems = audit_reference_tables(fleet);
  for (Problem& problem : problems) {
    problem.remedy = "keep `pgreshard mirror` running";
  }
  report.add_problems(problems);
  report.compared.push_back({"mirror", "its reference tables against home's"});
}

}  // namespace

VerifyParts plan_mirror_parts(const Config& config, Directory& directory,
                              const VerifyRequest& request) {
  const std::optional<MirrorRecord> record = find_mirror(directory);
  if (!record) {
    return {};
  }
  const Endpoint mirror = resolve_mirror_endpoint(directory);
  VerifyParts parts;
  const auto skip = [&](const std::string& part, const std::string& reason) {
    parts.push_back(
        {part, [=](VerifyReport& report) { report.not_compared.push_back({part, reason}); }});
  };
  for (const std::string& shard : find_unmirrored_shards(directory)) {
    skip("mirror of " + shard, "it has no feed; start `pgreshard mirror` again");
  }
  for (const ShardConfig& shard : config.shards) {
    const std::string part = "mirror of " + shard.name;
    const FeedRecord* feed = record->find(shard.name);
    if (feed != nullptr && !feed->behind) {
      skip(part, "its first copy is not complete yet");
    } else if (feed != nullptr) {
      const FeedPlan plan{config, mirror, record->id, feed->move, shard.name};
      parts.push_back({part, [&directory, &request, plan, part](VerifyReport& report) {
                         verify_feed(directory, request, plan, part, report);
                       }});
    }
  }
  parts.push_back({"mirror", [&config, &directory, mirror](VerifyReport& report) {
                     verify_mirrored_references(config, directory, mirror, report);
                   }});
  return parts;
}

}  // namespace pgreshard

#include <fmt/format.h>

#include <bit>
#include <boost/algorithm/string/trim.hpp>
#include <set>
#include <sstream>

#include "cli/move_commands.hpp"
#include "cli/output/reports/split_report.hpp"
#include "cutover/protocol/lost_shard.hpp"
#include "mover/move_controller.hpp"

namespace pgreshard {
namespace {

class SplitCommand : public ReplicatingCommand {
 public:
  [[nodiscard]] Help help() const override {
    return {"split", "Spread one tenant over shards, by a hash; the same command again resumes it",
            "pgreshard split 42 --by events.user_id --to main,s1,s2"};
  }

  std::vector<Option> options() override {
    return {{"TENANT", "The tenant", &tenant_, true},
            {"--by", "The key to hash, as TABLE.COLUMN", &by_, true},
            {"--to", "The shards that share its buckets, with commas between them", &shards_, true},
            {"--buckets", "How many: a power of two up to 256 (default: 32)", &buckets_},
            {"--until", "Return when this stage is complete", &until_},
            make_dry_run_option(dry_run_)};
  }

  ExitCode run(const Invocation& invocation) override {
    const Stage goal = parse_goal(until_);
    const Config config = invocation.load_config();
    Directory directory(config);
    const SplitRequest request = read_request(config, directory);
    if (dry_run_) {
      print_split_plan(invocation, config, plan_split(config, directory, request));
      return ExitCode::done;
    }
    fence_returned_shards(config, directory);
    finish_pending_splits(config, directory);
    const SplitPlan plan = plan_split(config, directory, request);
    if (plan.is_new) {
      split_in_place(config, directory, plan.split);
    }
    std::vector<MoveSelection> waves;
    for (const auto& [shard, buckets] : plan.group_buckets_by_shard(plan.expected)) {
      const std::vector<MoveSelection> more =
          create_moves_to_shard(config, directory, buckets, shard, goal);
      waves.append_range(more);
    }
    return run_and_report_moves(invocation, directory, waves, false,
                                {{}, [&](const MoveSelection& wave) {
                                   run_move(config, wave.move.id,
                                            {.tenants = wave.tenants, .goal = goal});
                                 }});
  }

 private:
  [[nodiscard]] SplitRequest read_request(const Config& config, Directory& directory) const {
    constexpr int kMaxBuckets = 256;
    if (buckets_ != 0 && (buckets_ < 2 || buckets_ > kMaxBuckets ||
                          !std::has_single_bit(static_cast<unsigned>(buckets_)))) {
      throw UsageError(fmt::format("--buckets takes a power of two from 2 to {}", kMaxBuckets));
    }
    std::vector<std::string> shards;
    std::istringstream list(shards_);
    for (std::string name; std::getline(list, name, ',');) {
      shards.push_back(config.shard(boost::trim_copy(name)).name);
    }
    if (shards.size() < 2 || std::set(shards.begin(), shards.end()).size() < shards.size()) {
      throw UsageError("--to takes two or more different shards; for one, use `pgreshard move`");
    }
    for (const std::string& shard : shards) {
      directory.installation().require(shard);
    }
    return {read_tenant(config, directory, tenant_), by_, buckets_, shards};
  }

  std::string tenant_;
  std::string by_;
  std::string shards_;
  std::string until_;
  int buckets_ = 0;
  bool dry_run_ = false;
};

const RegisterCommand<SplitCommand> kSplit;

}  // namespace
}  // namespace pgreshard

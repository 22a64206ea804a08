#include "operations/migrate/migrate.hpp"

#include <fmt/format.h>

#include "core/directory/budget/server_limits.hpp"
#include "core/directory/mirror.hpp"
#include "core/directory/rules/published_rules.hpp"
#include "core/ownership/schema_reader.hpp"
#include "core/util/system/failpoint.hpp"
#include "core/util/system/parallel.hpp"
#include "cutover/fence/fences.hpp"
#include "cutover/fence/migration_grant.hpp"
#include "mover/lease/retries.hpp"
#include "mover/move_controller.hpp"
#include "operations/install/install_format.hpp"
#include "operations/install/steps.hpp"
#include "operations/migrate/migrated_copies.hpp"
#include "operations/migrate/migrated_shared_rows.hpp"
#include "operations/migrate/target_runner.hpp"
#include "operations/migrate/unfenced_tables.hpp"
#include "operations/mirror/mirror_setup.hpp"
#include "operations/reference/shared_tables.hpp"
#include "operations/rules/reconciliation.hpp"
#include "planner/preflight.hpp"
#include "planner/shard_format.hpp"

namespace pgreshard {
namespace {

std::optional<Endpoint> find_mirror_endpoint(Directory& directory) {
  directory.installation();
  return find_mirror(directory) ? std::optional(resolve_mirror_endpoint(directory)) : std::nullopt;
}

// How many shards to work on at once. Each may need a connection to home too.
std::size_t get_shard_parallelism(const Config& config) {
  constexpr int kConnectionsPerShard = 4;
  ConnectionDemand demand;
  for (const ShardConfig& shard : config.shards) {
    demand.add(get_server_name(config, shard), kConnectionsPerShard);
  }
  int parallelism = static_cast<int>(config.shards.size());
  for (const auto& [server, limit] : get_connection_limits(config, demand)) {
    parallelism = std::min(parallelism, (limit - kConnectionHeadroom) / kConnectionsPerShard);
  }
  return static_cast<std::size_t>(std::max(parallelism, 1));
}

class Migration {
 public:
  // Precondition: the caller has the SchemaMigrationLock, unless it is a dry run.
  Migration(const Config& config, Directory& directory, const MigrateRequest& request)
      : config_(config),
        directory_(directory),
        request_(request),
        mirror_(find_mirror_endpoint(directory)),
        runner_(config, directory, request, mirror_),
        shards_(config.shards),
        parallelism_(get_shard_parallelism(config)) {
    std::ranges::stable_partition(shards_, [&](const ShardConfig& shard) {
      return shard.name == config.default_home().name;
    });
  }

  MigrateReport run() {
    require_installed_shards();
    require_current_file(config_);
    const MigrationProgress state =
        plan_migration_progress(config_, directory_, request_, get_targets_by_name());
    list_targets(state);
    if (request_.dry_run) {
      return report_;
    }
    runner_.update_state([&](MigrationProgress& stored) {
      stored = state;
      stored.run_epoch = directory_.allocate_epoch().value;
    });
    Session home(shards_.front(), {"pgreshard migrate"});
    suspend_worker_reconciliation(home);
    suspend_moves(directory_);
    is_continued_ = state.is_prepared;
    if (!is_continued_) {
      prepare_fleet();
    }
    if (run_on_shards()) {
      run_on_mirror();
    } else if (runner_.get_state().has_changes || has_errors(check_schemas(config_))) {
      report_.problems.push_back({"migrate.unfinished", "the schema migration",
                                  "has not run on every shard, so moves are suspended",
                                  "run `pgreshard migrate` again"});
      return report_;
    }
    retry_on_connection_loss([&] { finish_migration(); });
    return report_;
  }

 private:
  void for_each_shard(const std::function<void(const ShardConfig&)>& work) {
    for_each_item(shards_.size(), parallelism_,
                  [&](std::size_t index, std::size_t) { work(shards_[index]); });
  }

  void require_installed_shards() {
    const Installation& installation = directory_.installation();
    for_each_shard([&](const ShardConfig& shard) {
      Session session(shard);
      if (read_shard_record(session, installation).format != kShardFormat) {
        throw PreconditionError(Problem{"migrate.not-installed", "shard " + shard.name,
                                        "is not installed for this release",
                                        "run `pgreshard install` first"});
      }
    });
  }

  [[nodiscard]] std::map<std::string, Endpoint> get_targets_by_name() const {
    std::map<std::string, Endpoint> targets;
    for (const ShardConfig& shard : shards_) {
      targets.emplace(shard.name, shard);
    }
    if (mirror_) {
      targets.emplace(kMirrorTargetName, *mirror_);
    }
    return targets;
  }

  void list_targets(const MigrationProgress& state) {
    const auto add_target = [&](const std::string& shown_name, const Endpoint& target) {
      report_.targets.push_back({shown_name, state.completed_targets.contains(target.name)
                                                 ? TargetStatus::done_earlier
                                                 : TargetStatus::pending});
    };
    for (const ShardConfig& shard : shards_) {
      add_target(shard.name, shard);
    }
    if (mirror_) {
      add_target(kMirrorTargetName, *mirror_);
    }
  }

  void prepare_fleet() {
    finish_pending_cutovers(config_, directory_);
    check_seals_before_migration(config_, directory_);
    for_each_shard([&](const ShardConfig& shard) { prepare_shard_for_migration(config_, shard); });
    runner_.update_state([](MigrationProgress& state) { state.is_prepared = true; });
    hit_failpoint("migrate-prepared");
  }

  // Returns whether the target is done.
  bool run_on_target(MigrationTarget& target, const std::function<std::string()>& run_command) {
    if (target.status == TargetStatus::done_earlier) {
      return true;
    }
    const std::string failure = run_command();
    target.status = failure.empty() ? TargetStatus::done : TargetStatus::failed;
    if (!failure.empty()) {
      const std::scoped_lock lock(report_mutex_);
      report_.problems.push_back(
          {"migrate.command-failed", target.name, "the command failed: " + failure,
           "correct what its output reports, and run `pgreshard migrate` again"});
    }
    return failure.empty();
  }

  bool migrate_shard(std::size_t index) {
    MigrationTarget& target = report_.targets[index];
    const bool is_done =
        run_on_target(target, [&] { return runner_.run_on_shard(shards_[index]); });
    if (is_done) {
      const Actions actions = fence_created_tables(config_, shards_[index]);
      const std::scoped_lock lock(report_mutex_);
      report_.actions.append_range(actions);
    }
    if (target.status != TargetStatus::done_earlier) {
      hit_failpoint("migrate-shard-finished");
    }
    return is_done;
  }

  // Starts no shard after a failure.
  bool run_on_shards() {
    std::atomic<bool> has_failed = false;
    const auto run_on_shard = [&](std::size_t index) {
      if (!has_failed && !migrate_shard(index)) {
        has_failed = true;
      }
    };
    run_on_shard(0);
    for_each_item(shards_.size() - 1, static_cast<std::size_t>(request_.job_count),
                  [&](std::size_t item, std::size_t) { run_on_shard(item + 1); });
    return !has_failed;
  }

  // The fleet does not depend on its mirror, so a failure there suspends nothing.
  void run_on_mirror() {
    if (!mirror_) {
      return;
    }
    try {
      const bool is_done =
          run_on_target(report_.targets.back(), [&] { return runner_.run_on_mirror(*mirror_); });
      if (const std::string counts = runner_.get_state().mirror_write_counts; !counts.empty()) {
        Session session(*mirror_);
        request_mirror_repairs(session, counts);
        runner_.update_state([](MigrationProgress& state) { state.mirror_write_counts = ""; });
      }
      is_mirror_done_ = is_done;
    } catch (const ConnectionLost& error) {
      report_.problems.push_back({"migrate.mirror-unreachable", kMirrorTargetName, error.what(),
                                  "start its server, and run `pgreshard migrate` again"});
    }
  }

  Problems update_rules_and_fences() {
    if (const MigrationProgress state = runner_.get_state();
        !state.has_changes && state.completed_targets.empty()) {
      // The command failed on home, so the file's new rules have no tables yet.
      if (state.alters_fenced_columns) {
        Session home(shards_.front());
        Steps(false).apply(home,
                           plan_fence_changes(home, *read_sharding_schema(home, config_), true));
        drop_unused_fence_functions(home);
      }
      return {};
    }
    const Reconciliation result = reconcile_schema(config_, ReconciliationMode::after_migration);
    report_.actions.append_range(result.actions);
    return result.problems;
  }

  void finish_migration() {
    runner_.require_latest_run();
    Problems problems;
    const auto collect_problems = [&](const std::function<void()>& step) {
      try {
        step();
      } catch (const PreconditionError& error) {
        problems.append_range(error.problems());
      }
    };
    collect_problems([&] { problems = update_rules_and_fences(); });
    hit_failpoint("migrate-reconciled");
    const Config config = load_published_config(config_);
    const std::vector<Move> moves = load_live_moves(directory_);
    for_each_shard([&](const ShardConfig& shard) {
      Session session(shard);
      revoke_migration_tokens(session);
      request_copy_repairs(session, moves);
      skip_merge_of_new_tables(session);
    });
    runner_.update_state([&](MigrationProgress& state) {
      std::erase_if(state.deferred_targets, [&](const std::string& target) {
        return state.completed_targets.empty() || !mirror_ || target != mirror_->name;
      });
    });
    const Problems differences = check_schemas(config);
    problems.append_range(differences);
    if (!has_errors(differences)) {
      const bool may_have_new_tables = is_continued_ || !report_.actions.empty();
      collect_problems([&] {
        problems.append_range(
            synchronize_all_shared_rows(config, parallelism_, may_have_new_tables));
      });
      collect_problems([&] { synchronize_mirror(config); });
    }
    collect_problems([&] {
      protect_unfenced_writes(config, directory_);
      reseal_after_migration(config, directory_);
    });
    hit_failpoint("migrate-resealed");
    runner_.require_latest_run();
    resume_moves(directory_);
    if (!has_errors(problems)) {
      collect_problems([&] { repair_reverse_replication(config); });
    }
    report_.problems.append_range(problems);
    if (!has_errors(report_.problems)) {
      runner_.update_state([](MigrationProgress& state) { state.command_hash = ""; });
    }
  }

  void synchronize_mirror(const Config& config) {
    if (mirror_ && is_mirror_done_) {
      Session home(shards_.front());
      Session mirror(*mirror_);
      const auto sharding_schema = read_sharding_schema(home, config);
      require_same_columns(mirror, *sharding_schema, home.name());
      copy_shared_tables(config, *sharding_schema, shards_.front(), *mirror_, false);
    }
  }

  // An old copy that still needs repair when its reverse replication ends cannot be sealed.
  void repair_reverse_replication(const Config& config) {
    finish_reverse_replication_aborts(config, directory_);
    for (const Move& move : load_live_moves(directory_)) {
      if (const Tenants tenants = move.get_reverse_replicated_tenants(); !tenants.empty()) {
        run_move(config, move.id, {.tenants = tenants});
      }
    }
  }

  const Config& config_;
  Directory& directory_;
  const MigrateRequest& request_;
  std::optional<Endpoint> mirror_;
  TargetRunner runner_;
  std::vector<ShardConfig> shards_;  // home first
  std::size_t parallelism_;
  bool is_continued_ = false;  // an earlier run has prepared the fleet
  bool is_mirror_done_ = false;
  std::mutex report_mutex_;
  MigrateReport report_;
};

}  // namespace

MigrateReport migrate_fleet(const Config& config, const MigrateRequest& request) {
  Directory directory(config);
  directory.installation();
  std::optional<SchemaMigrationLock> lock;
  if (!request.dry_run) {
    lock.emplace(config);
  }
  return Migration(config, directory, request).run();
}

}  // namespace pgreshard

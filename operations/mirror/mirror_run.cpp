#include "operations/mirror/mirror_run.hpp"
#include "core/directory/schema_migration.hpp"
#include "mover/lease/migration_wait.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <future>

#include "core/util/system/interrupt.hpp"
#include "core/util/system/parallel.hpp"

#include "core/directory/budget/server_limits.hpp"
#include "core/directory/rules/published_rules.hpp"
#include "core/ownership/schema_reader.hpp"
#include "mover/lease/connection_demand.hpp"
#include "mover/monitors/wal_limits.hpp"
#include "operations/reference/shared_tables.hpp"
#include "operations/reference/stream_jobs.hpp"
#include "operations/scheduler/job_pool.hpp"

namespace pgreshard {
namespace {

constexpr Duration kMirrorPollInterval{200};
constexpr Duration kMirrorMaintenanceInterval{2000};
constexpr Duration kFeedRetryDelay{3000};

std::vector<FeedPlan> plan_feeds(const Config& config, const Endpoint& mirror) {
  Directory directory(config);
  const MirrorRecord record = find_mirror(directory).value_or(MirrorRecord{});
  std::vector<FeedPlan> plans;
  ConnectionDemand demand = get_process_demand(config, config.shard_names());
  for (const ShardConfig& shard : config.shards) {
    if (const FeedRecord* feed = record.find(shard.name)) {
      plans.push_back({config, mirror, record.id, feed->move, shard.name});
      demand.add(get_feed_demand(config, shard.name));
    }
  }
  // Feeds wait for each other when a tenant moves, so none may queue.
  require_connection_limits(config, demand, "the mirror");
  return plans;
}

void update_mirrored_reference_tables(const Config& config, const Endpoint& mirror) {
  if (std::ranges::contains(config.tenancy.tables, TableRole::reference, &TableRule::role)) {
    Session home(config.default_home());
    copy_shared_tables(config, *read_sharding_schema(home, config), config.default_home(), mirror,
                       false);
  }
}

RunResult follow_feed(MirrorFeed& feed) {
  feed.synchronize();
  return run_follow_loop(feed.lease(), kMirrorPollInterval, [&] {
    feed.apply_next_sync_point();
    return StepResult::idle;
  });
}

// Exiting would leave the slot unread, so even a permanent error is logged and retried.
void run_feed_until_stopped(const FeedPlan& plan) {
  for (std::string reported;; sleep_interruptibly(kFeedRetryDelay)) {
    try {
      run_with_leased_feed(plan, Lease::AcquireMode::wait, follow_feed);
      return;
    } catch (const std::runtime_error& error) {
      check_interrupt();
      if (std::exchange(reported, error.what()) != error.what()) {
        spdlog::error("the mirror of {} is blocked: {}", plan.shard, error.what());
      }
    }
  }
}

void raise_feed_alarm(Directory& directory, MoveId feed, const std::exception& error) {
  try {
    set_feed_alarm(directory, feed, error.what());
  } catch (const OperationError& secondary_error) {
    spdlog::debug("could not record that: {}", secondary_error.what());
  }
}

// A move's remedy for a conflict, to abort, does not fit here.
PreconditionError with_mirror_remedy(const PreconditionError& error) {
  Problems problems = error.problems();
  for (Problem& problem : problems) {
    if (problem.get_check() == "conflict") {
      problem.remedy = "if this lasts, see \"Conflicts\" in docs/mirror.md";
    }
  }
  return PreconditionError(problems);
}

// Returns the configuration with a parallelism that leaves room for a move, if any does.
Config reserve_feed_connections(const FeedPlan& plan, Lease& lease) {
  Config config = load_published_config(plan.config);
  const ConnectionDemand demand = get_feed_demand(config, plan.shard);
  const ConnectionCounts process = get_process_demand(config, {plan.shard}).fixed;
  ConnectionRequest request = make_connection_request(config, demand);
  for (auto& [server, limit] : request.limits) {
    limit -= demand.get_peak(1).at(server) + process.at(server);
  }
  lease.run_in_session([&](Directory& session) {
    reserve_for_process(session, process);
    config.move.parallelism = reserve_for_feed(session, plan.move, request);
  });
  return config;
}

RunResult run_feed_once(const FeedPlan& plan, Directory& directory, const LeaseContext& context,
                        const std::function<RunResult(MirrorFeed&)>& work) {
  try {
    const Config config = reserve_feed_connections(plan, context.lease);
    const FeedPlan reserved{config, plan.mirror, plan.mirror_id, plan.move, plan.shard};
    MirrorFeed feed(reserved, directory, context.lease, context.progress);
    feed.open();
    context.has_connected = true;
    return work(feed);
  } catch (const RestartRequired&) {
    throw;
  } catch (const PreconditionError& error) {
    raise_feed_alarm(directory, plan.move, with_mirror_remedy(error));
    throw with_mirror_remedy(error);
  } catch (const OperationError& error) {
    check_interrupt();
    raise_feed_alarm(directory, plan.move, error);
    throw;
  }
}

}  // namespace

bool run_with_leased_feed(const FeedPlan& plan, Lease::AcquireMode mode,
                          const std::function<RunResult(MirrorFeed&)>& work) {
  Directory directory(plan.config);
  bool is_enabled = true;
  run_with_lease(plan.config, plan.move, mode, [&](const LeaseContext& context) {
    is_enabled = may_feed(directory, context.lease.get_fencing_token());
    if (is_enabled && context.lease.is_migration_pending()) {
      if (mode != Lease::AcquireMode::wait) {
        throw_migration_pending(directory);
      }
      wait_for_migration(context.lease, context.progress);
      return RunResult::yielded;
    }
    return is_enabled ? run_feed_once(plan, directory, context, work) : RunResult::finished;
  });
  return is_enabled;
}

void follow_shards(const Config& config, const Endpoint& mirror) {
  const std::vector<FeedPlan> plans = plan_feeds(config, mirror);
  std::future<void> feeding = std::async(std::launch::async, [&] {
    run_in_parallel(plans.size(), [&](std::size_t feed) { run_feed_until_stopped(plans[feed]); });
  });
  const std::stop_source stop;
  const TaskScope scope(stop.get_token());
  JobPool maintenance;
  while (feeding.wait_for(kMirrorPollInterval) != std::future_status::ready) {
    maintenance.reap_jobs();
    start_mirrored_reference_stream(config, mirror, maintenance);
    // A blocked feed does not enforce the limit on its own slot.
    maintenance.start("the mirror's slots", kMirrorMaintenanceInterval,
                      [&] { enforce_all_wal_limits(config); });
  }
  stop.request_stop();
  feeding.get();
}

void catch_up_mirror(const Config& config, const Endpoint& mirror, bool repair) {
  const std::vector<FeedPlan> plans = plan_feeds(config, mirror);
  run_in_parallel(plans.size(), [&](std::size_t index) {
    const bool is_enabled =
        run_with_leased_feed(plans[index], Lease::AcquireMode::preempt, [&](MirrorFeed& feed) {
          if (repair) {
            feed.repair_everything();
          }
          feed.synchronize();
          return RunResult::finished;
        });
    if (!is_enabled) {
      throw RetryableError("mirror.stopped", "the mirror was stopped meanwhile");
    }
  });
  update_mirrored_reference_tables(config, mirror);
}

}  // namespace pgreshard

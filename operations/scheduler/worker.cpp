#include "operations/scheduler/worker.hpp"

#include <spdlog/spdlog.h>

#include "core/directory/routes/splits.hpp"
#include "core/directory/rules/published_rules.hpp"
#include "core/util/system/interrupt.hpp"
#include "cutover/protocol/lost_shard.hpp"
#include "mover/lease/retries.hpp"
#include "mover/monitors/stale_owners.hpp"
#include "mover/monitors/wal_limits.hpp"
#include "mover/rollback/rollback.hpp"
#include "mover/split/splitting.hpp"
#include "operations/rebalance/deleted_tenants.hpp"
#include "operations/reference/stream_jobs.hpp"
#include "operations/rules/schema_monitor.hpp"
#include "operations/scheduler/reverse_replication.hpp"
#include "operations/scheduler/scheduler.hpp"

namespace pgreshard {
namespace {

constexpr Duration kWorkerPollInterval{200};
constexpr Duration kJobInterval{1000};
constexpr Duration kSplitInterval{2000};
constexpr Duration kSlotInterval{5000};
constexpr Duration kGuardCheckInterval{5000};
constexpr Duration kSchemaCheckInterval{3000};
constexpr Duration kDeletedTenantInterval = std::chrono::hours(1);
constexpr Duration kTakeoverTimeout{2000};

// The jobs other than streams are brief, and get one connection on each server.
void reserve_job_connections(const Config& config, Directory& directory, const Splits& splits) {
  ConnectionDemand demand = get_scheduler_demand(config);
  for (auto& [server, count] : demand.fixed) {
    ++count;
  }
  demand.add(get_shared_row_demand(config, splits));
  reserve_for_process(directory, demand.fixed);
}

void start_reverse_replication_job(const Config& config, const std::vector<MoveWork>& work,
                                   JobPool& jobs) {
  if (std::ranges::any_of(work, &MoveWork::is_in_hold)) {
    jobs.start("reverse replication", kJobInterval, [&config] {
      Directory job_directory(config);
      while (start_next_reverse_replication(config, job_directory)) {
      }
    });
  }
}

void start_periodic_jobs(const Config& config, const Splits& splits, JobPool& jobs) {
  start_shared_row_streams(config, splits, jobs);
  if (!splits.empty()) {
    jobs.start("finishing splits", kSplitInterval, [&config] {
      Directory job_directory(config);
      finish_pending_splits(config, job_directory);
    });
  }
  jobs.start("removing deleted tenants", kDeletedTenantInterval,
             [&config] { remove_deleted_tenants(config, {}); });
  jobs.start("bounding slots", kSlotInterval, [&config] { enforce_all_wal_limits(config); });
  jobs.start("fencing lost shards", kJobInterval, [&config] {
    Directory job_directory(config);
    fence_returned_shards(config, job_directory);
  });
}

// Stops `reload` once other rules or shards are published, which interrupts this thread and its
// jobs.
void run_until_interrupted(const Config& config, Directory& directory,
                           const std::stop_source& reload) {
  const TaskScope scope(reload.get_token());
  Splits splits = load_splits(directory);
  reserve_job_connections(config, directory, splits);
  register_worker(directory);
  spdlog::info("the worker is up");
  StaleOwnerMonitor stale_owner_monitor;
  SchemaMonitor schema_monitor;
  Scheduler scheduler(config, directory, SchedulerMode::worker);
  Deadline next_refresh;
  for (JobPool jobs;; sleep_interruptibly(kWorkerPollInterval)) {
    try {
      jobs.reap_jobs();
      jobs.start("checking guards", kGuardCheckInterval,
                 [&] { stale_owner_monitor.check_shards(config); });
      jobs.start("checking the schema", kSchemaCheckInterval,
                 [&] { schema_monitor.check_shards(config); });
      if (Clock::now() >= next_refresh) {
        if (load_published_config(config).source.rule_document != config.source.rule_document) {
          reload.request_stop();
          check_interrupt();
        }
        register_worker(directory);
        if (std::exchange(splits, load_splits(directory)).size() < splits.size()) {
          reserve_job_connections(config, directory, splits);
        }
        next_refresh = Clock::now() + kJobInterval;
      }
      start_periodic_jobs(config, splits, jobs);
      start_reverse_replication_job(config, scheduler.poll(), jobs);
    } catch (const std::runtime_error& error) {
      check_interrupt();
      spdlog::warn("{}", error.what());
      next_refresh = {};
      sleep_interruptibly(kJobInterval);
    }
  }
}

// Moves and streams resume from their stored state, as they would in another worker.
void run_with_published_rules(Config& config, Directory& directory) {
  while (true) {
    try {
      run_until_interrupted(config, directory, std::stop_source());
    } catch (const Interrupted&) {
      check_interrupt();
    }
    spdlog::info("loading the newly published rules and shards [rules.reloaded]");
    retry_on_connection_loss([&] { config = load_published_config(config); });
  }
}

// Waits until the remaining workers, if any, have acquired all reverse replication.
void wait_for_takeover(Directory& directory) {
  const auto is_unattended = [](const MoveWork& move) {
    return move.is_reverse_replication && !move.is_leased;
  };
  const Deadline deadline = Clock::now() + kTakeoverTimeout;
  while (Clock::now() < deadline && has_workers(directory) &&
         std::ranges::any_of(find_work(directory), is_unattended)) {
    sleep_interruptibly(kWorkerPollInterval);
  }
}

}  // namespace

void run_worker(const Config& initial_config) {
  Config config = initial_config;
  Directory directory(config);
  try {
    directory.installation();
    run_with_published_rules(config, directory);
  } catch (const Interrupted&) {
    clear_stop_request();
  }
  unregister_worker(directory);
  wait_for_takeover(directory);
  stop_unattended_reverse_replication(config, directory);
}

}  // namespace pgreshard

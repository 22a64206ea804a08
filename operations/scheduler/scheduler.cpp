#include "operations/scheduler/scheduler.hpp"

#include <spdlog/spdlog.h>

#include "core/directory/routes/splits.hpp"
#include "core/postgres/errors.hpp"
#include "core/util/system/failpoint.hpp"
#include "core/util/system/interrupt.hpp"
#include "mover/lease/retries.hpp"
#include "mover/split/part_moves.hpp"

namespace pgreshard {
namespace {

// `apply` runs a move itself if no worker has acquired it within this time.
constexpr Duration kWorkerPickupTimeout{2000};

std::string get_job_name(MoveId move) {
  return fmt::format("move {}", move.value);
}

void run_due_move(const Config& config, MoveId move, WaveMembership membership) {
  try {
    run_move(config, move,
             {.follow = true,
              .clean_up = CleanupPolicy::all_due,
              .acquire_mode = Lease::AcquireMode::try_once},
             std::move(membership));
  } catch (const LeaseTaken& error) {
    spdlog::debug("{}", error.what());
  }
}

}  // namespace

Scheduler::Scheduler(const Config& config, Directory& directory, SchedulerMode mode)
    : config_(config), directory_(directory), mode_(mode), connection_gate_(config, directory) {
  retry_on_transient_error(
      [&] { reserve_for_process(directory, get_scheduler_demand(config).fixed); });
}

template <typename Step>
auto Scheduler::retry_directory(const Step& step) {
  if (mode_ == SchedulerMode::worker) {
    return step();  // its own loop retries, and has other jobs to start meanwhile
  }
  return retry_on_transient_error([&] {
    try {
      return step();
    } catch (const ConnectionLost&) {
      last_outage_ = Clock::now();
      throw;
    }
  });
}

std::future<void> Scheduler::submit(MoveId move, Tenants tenants, std::optional<Stage> goal) {
  return retry_directory([&] {
    // A worker pursues only the stored goal.
    const bool prefers_workers = mode_ == SchedulerMode::apply && !goal && has_workers(directory_);
    requests_.push_back({move,
                         {.tenants = tenants,
                          .goal = goal,
                          .acquire_mode = prefers_workers ? Lease::AcquireMode::preempt_later
                                                          : Lease::AcquireMode::preempt},
                         find_split_tenants(load_splits(directory_), tenants),
                         Clock::now()});
    return requests_.back().result.get_future();
  });
}

std::vector<MoveWork> Scheduler::poll() {
  jobs_.reap_jobs();
  requests_.remove_if([&](Request& request) { return complete_request(request); });
  return retry_directory([&] {
    std::vector<MoveWork> work = find_work(directory_);
    start_selected_moves(work);
    return work;
  });
}

void Scheduler::wait_for(std::future<void> result) {
  while (!is_ready(result)) {
    poll();
    sleep_interruptibly(is_ready(result) ? Duration(0) : kPollInterval);
  }
  result.get();
}

bool Scheduler::is_directory_outage(const std::exception& error, Deadline started) {
  check_interrupt();
  if (!is_retryable(error)) {
    return false;
  }
  // After a restart, the first statement on our own connection fails too.
  retry_directory([&] { return has_workers(directory_); });
  return last_outage_ >= started;
}

bool Scheduler::complete_request(Request& request) {
  if (!is_ready(request.run)) {
    return false;
  }
  try {
    request.run.get();
    request.result.set_value();
  } catch (const std::exception& error) {
    if (is_directory_outage(error, request.since)) {
      return false;
    }
    request.result.set_exception(std::current_exception());
  }
  return true;
}

// Also starts the requests that need no capacity.
std::set<MoveId> Scheduler::find_startable_requests(const std::vector<MoveWork>& work) {
  const std::vector<std::string> shards = config_.shard_names();
  std::set<MoveId> startable;
  std::set<MoveId> earlier_moves;
  std::set<TenantId> earlier_split_tenants;
  for (Request& request : requests_) {
    // The base of a split tenant moves after its buckets, which need its rows replicated.
    const bool follows_buckets = std::ranges::any_of(
        intersect(request.split_tenants, request.options.tenants.value()),
        [&](const TenantId& base) { return earlier_split_tenants.contains(base); });
    earlier_split_tenants.insert_range(request.split_tenants);
    if (!earlier_moves.insert(request.move).second || request.run.valid() ||
        !jobs_.can_start(get_job_name(request.move))) {
      continue;
    }
    const auto move = std::ranges::find(work, request.move, &MoveWork::id);
    if (move == work.end() || move->is_leased || !std::ranges::contains(shards, move->source) ||
        !std::ranges::contains(shards, move->destination)) {
      // run_move() finds nothing to do, waits for the lease, or reports the unknown shard.
      start_move(request.move, {});
    } else if (move->awaits_wave || (follows_buckets && !move->is_urgent && !move->wave)) {
      request.since = Clock::now();
    } else if (request.options.acquire_mode != Lease::AcquireMode::preempt_later || !move->is_due ||
               Clock::now() >= request.since + kWorkerPickupTimeout) {
      startable.insert(request.move);
    }
  }
  return startable;
}

LocalMoves Scheduler::find_local_moves(const std::vector<MoveWork>& work) {
  LocalMoves local{.startable = find_startable_requests(work)};
  for (const MoveWork& move : work) {
    const std::string name = get_job_name(move.id);
    if (move.is_leased) {
      // An earlier failure here must not delay a takeover from the present holder.
      jobs_.cancel_delay(name);
    }
    if (jobs_.is_running(name)) {
      local.running.insert(move.id);
    } else if (mode_ == SchedulerMode::worker && move.is_due && !move.awaits_wave &&
               jobs_.can_start(name)) {
      local.startable.insert(move.id);
    }
  }
  return local;
}

void Scheduler::start_selected_moves(const std::vector<MoveWork>& work) {
  if (select_moves(config_, work, find_local_moves(work), mode_).empty()) {
    return;
  }
  const SchedulerLock lock(directory_);
  if (!lock.is_acquired()) {
    return;
  }
  hit_failpoint("scheduler-locked");
  // `work` may show another process halfway through acquiring a wave.
  const std::vector<MoveWork> current = find_work(directory_);
  for (const MoveGroup& group : select_moves(config_, current, find_local_moves(current), mode_)) {
    std::map<MoveId, WaveMembership> admitted = connection_gate_.admit_group(group, current);
    for (auto& [move, membership] : admitted) {
      start_move(move, std::move(membership));
    }
    // One new group for each poll spreads the moves over the workers.
    if (mode_ == SchedulerMode::worker && !admitted.empty() &&
        std::ranges::find(current, group.front(), &MoveWork::id)->is_new) {
      return;
    }
  }
}

void Scheduler::start_move(MoveId move, WaveMembership membership) {
  const auto request = std::ranges::find(requests_, move, &Request::move);
  if (request == requests_.end()) {
    jobs_.start(get_job_name(move), {},
                [&config = config_, move, membership = std::move(membership)] mutable {
                  run_due_move(config, move, std::move(membership));
                });
    return;
  }
  std::packaged_task<void()> task([&config = config_, move, options = request->options,
                                   membership = std::move(membership)] mutable {
    run_move(config, move, options, std::move(membership));
  });
  request->run = task.get_future();
  request->since = Clock::now();
  jobs_.start(get_job_name(move), {}, std::move(task));
}

}  // namespace pgreshard

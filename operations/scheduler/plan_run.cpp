#include "operations/scheduler/plan_run.hpp"

#include <spdlog/spdlog.h>

#include "core/util/system/interrupt.hpp"
#include "core/util/system/interruptible_semaphore.hpp"
#include "mover/dry_run.hpp"
#include "mover/lease/retries.hpp"
#include "operations/scheduler/plan_moves.hpp"
#include "operations/scheduler/scheduler.hpp"

namespace pgreshard {
namespace {

// Several moves often fail for one cause.
Problems remove_duplicates(Problems problems) {
  std::set<std::string> seen;
  std::erase_if(problems,
                [&](const Problem& problem) { return !seen.insert(describe(problem)).second; });
  return problems;
}

class PlanRun {
 public:
  PlanRun(const Config& config, Directory& directory, const Plan& plan)
      : config_(config),
        directory_(directory),
        plan_(plan),
        scheduler_(config, directory, SchedulerMode::apply) {}

  void run(RemainingPlan remaining) {
    part_count_ = remaining.stored.size() + remaining.planned.size();
    for (const MoveSelection& selection : remaining.stored) {
      active_.push_back(
          {{selection.move.source, selection.move.destination, selection.tenants}, ++batch_count_});
      submit_move(active_.back(), selection);
    }
    for (PlannedMove& move : remaining.planned) {
      pending_[MoveId{std::ssize(pending_)}] = std::move(move);
    }
    for (; !pending_.empty() || !active_.empty(); sleep_interruptibly(Scheduler::kPollInterval)) {
      const std::vector<MoveWork> work = scheduler_.poll();
      for (Part& part : active_) {
        collect_results(part);
      }
      active_.remove_if([&](const Part& part) { return can_release(part); });
      start_batches(work);
    }
    if (has_errors(problems_)) {
      throw PreconditionError(remove_duplicates(problems_));
    }
    if (failure_count_ > 0) {
      throw RetryableError("apply.unfinished",
                           fmt::format("{} of {} moves could not finish: {}", failure_count_,
                                       part_count_, last_failure_));
    }
  }

 private:
  // One entry of the plan. It counts as one move against max_moves from before it is stored.
  struct Part {
    PlannedMove planned;
    int batch = 0;  // shared by the parts that were stored together, to form a wave
    Deadline started = Clock::now();
    Deadline ended = kNoDeadline;
    std::shared_ptr<BatchLock> batch_lock;
    std::future<StoredMoves> storing;
    std::vector<std::future<void>> runs;
  };

  void start_batches(const std::vector<MoveWork>& work) {
    ConcurrencyLimits limits(config_);
    for (const Part& part : active_) {
      limits.add_move(part.planned.from, part.planned.to);
    }
    for (const MoveWork& move : work) {
      if (move.is_leased && uses_capacity(move) && !submitted_.contains(move.id)) {
        limits.add_move(move.source, move.destination);
      }
    }
    std::vector<MoveWork> queue;
    for (const auto& [key, move] : pending_) {
      queue.push_back({.id = key, .source = move.from, .destination = move.to, .is_new = true});
    }
    for (const MoveGroup& batch : group_moves(limits, std::move(queue), SchedulerMode::apply)) {
      const std::string source = pending_.at(batch.front()).from;
      const auto lock =
          batch.size() == 1 ? nullptr : std::make_shared<BatchLock>(directory_, source);
      ++batch_count_;
      for (const MoveId key : batch) {
        active_.push_back({.planned = std::move(pending_.extract(key).mapped()),
                           .batch = batch_count_,
                           .batch_lock = lock});
        start_storing(active_.back());
      }
    }
    if (active_.empty() && !pending_.empty() && !std::exchange(has_logged_wait_, true)) {
      spdlog::info(
          "waiting: other moves fill the shards' max_moves; `pgreshard status` shows them");
    }
  }

  void start_storing(Part& part) {
    part.started = Clock::now();
    part.storing = std::async(std::launch::async, [this, &part] {
      Directory directory(config_);
      return storing_.run(
          [&] { return store_planned_move(config_, directory, plan_, part.planned, Stage::done); });
    });
  }

  void submit_move(Part& part, const MoveSelection& selection) {
    // The operator may have stored the move with --until, or a worker as reverse replication.
    const Move move =
        retry_on_transient_error([&] { return load_move(directory_, selection.move.id); });
    const bool lacks_goal = std::ranges::any_of(selection.tenants, [&](const TenantId& tenant) {
      return move.find(tenant)->goal < Stage::done;
    });
    submitted_.insert(move.id);
    part.runs.push_back(scheduler_.submit(move.id, selection.tenants,
                                          lacks_goal ? std::optional(Stage::done) : std::nullopt));
  }

  void collect_results(Part& part) {
    if (is_ready(part.storing)) {
      StoredMoves stored;
      try {
        stored = part.storing.get();
      } catch (const std::exception& error) {
        if (scheduler_.is_directory_outage(error, part.started)) {
          start_storing(part);
          return;
        }
        record_failure(error);
      }
      part.batch_lock.reset();
      record_problems(stored.problems);
      for (const MoveSelection& selection : stored.moves) {
        submit_move(part, selection);
      }
    }
    for (std::future<void>& run : part.runs) {
      try {
        if (is_ready(run)) {
          run.get();
        }
      } catch (const std::exception& error) {
        record_failure(error);
      }
    }
    if (part.ended == kNoDeadline && !part.storing.valid() &&
        std::ranges::none_of(part.runs, &std::future<void>::valid)) {
      part.ended = Clock::now();
      spdlog::info("part {} of {} ({} from {} to {}) has ended", ++ended_count_, part_count_,
                   describe(part.planned.tenants), part.planned.from, part.planned.to);
    }
  }

  // A part keeps its capacity for up to half its duration while others of its batch run, because
  // capacity that is released together lets the next batch form a wave too.
  [[nodiscard]] bool can_release(const Part& part) const {
    return part.ended != kNoDeadline &&
           (Clock::now() >= part.ended + (part.ended - part.started) / 2 ||
            std::ranges::none_of(active_, [&](const Part& other) {
              return other.batch == part.batch && other.ended == kNoDeadline;
            }));
  }

  void record_failure(const std::exception& error) {
    if (!is_retryable(error)) {
      record_problems(get_problems(error));
      return;
    }
    spdlog::error("{}", error.what());
    last_failure_ = error.what();
    ++failure_count_;
  }

  // Logs them at once, because the run may last for days.
  void record_problems(const Problems& problems) {
    for (const Problem& problem : problems) {
      spdlog::warn("{}; continuing with the other moves",
                   describe(Problem{problem.code, problem.object, problem.cause}));
      problems_.push_back(problem);
    }
  }

  const Config& config_;
  Directory& directory_;
  const Plan& plan_;
  Scheduler scheduler_;
  std::map<MoveId, PlannedMove> pending_;  // by their index in the plan; they have no id yet
  std::set<MoveId> submitted_;
  Problems problems_;
  std::string last_failure_;
  std::size_t part_count_ = 0;
  std::size_t ended_count_ = 0;
  std::size_t failure_count_ = 0;
  int batch_count_ = 0;
  bool has_logged_wait_ = false;
  InterruptibleSemaphore storing_{1};  // the checks of a new move connect to both shards
  std::list<Part> active_;  // last, because its destructor joins threads that use other members
};

}  // namespace

void apply_plan(const Config& config, Directory& directory, const Plan& plan) {
  PlanRun(config, directory, plan).run(load_remaining_plan(config, directory, plan));
}

Actions describe_plan(const Config& config, Directory& directory, const Plan& plan) {
  RemainingPlan remaining = load_remaining_plan(config, directory, plan);
  Problems problems;
  for (const PlannedMove& planned : remaining.planned) {
    const StoredMoves checked = store_planned_move(config, directory, plan, planned, std::nullopt);
    remaining.stored.append_range(checked.moves);
    problems.append_range(checked.problems);
  }
  refuse_on_errors(remove_duplicates(problems));
  Actions actions;
  for (const MoveSelection& selection : remaining.stored) {
    actions.append_range(describe_run(config, directory, selection, Stage::done));
  }
  return actions;
}

}  // namespace pgreshard

#include "operations/install/steps.hpp"

#include <ranges>

#include "core/postgres/lock_timeout.hpp"
#include "core/util/system/failpoint.hpp"
#include "core/util/system/interrupt.hpp"
#include "mover/lease/progress.hpp"

namespace pgreshard {

void Steps::take(Action action, const std::function<void()>& work) {
  if (!dry_run_) {
    Progress().advance(action.shard + ": " + action.what);
    work();
    hit_failpoint("step-taken");
  }
  actions_.push_back(std::move(action));
}

void Steps::apply(Session& shard, const SchemaChanges& changes) {
  const auto is_same_step = [](const SchemaChange& left, const SchemaChange& right) {
    return left.what == right.what;
  };
  for (const auto step : changes | std::views::chunk_by(is_same_step)) {
    take({shard.name(), step.front().what, step.back().locks}, [&] {
      Duration pause{0};
      for (const SchemaChange& change : step) {
        sleep_interruptibly(pause);
        Deadline start;
        run_with_lock_timeout(shard, change.what, [&] {
          start = Clock::now();
          shard.run(change.sql);
        });
        pause = std::chrono::duration_cast<Duration>(Clock::now() - start);
        hit_failpoint("schema-change-committed");
      }
    });
  }
}

}  // namespace pgreshard

#include "operations/scheduler/job_pool.hpp"

#include <spdlog/spdlog.h>

#include "core/util/errors.hpp"
#include "core/util/system/interrupt.hpp"

namespace pgreshard {
namespace {

constexpr Duration kDelayAfterError{2000};
constexpr Duration kDelayAfterPreconditionError{30000};

}  // namespace

bool JobPool::can_start(const std::string& name) const {
  return !running_.contains(name) && !delayed_.contains(name);
}

void JobPool::start(const std::string& name, Duration delay, std::move_only_function<void()> work) {
  if (!can_start(name)) {
    return;
  }
  running_[name] = start_task([name, delay, work = std::move(work)] mutable {
    try {
      work();
      return Clock::now() + delay;
    } catch (const Interrupted&) {
      return kNoDeadline;
    } catch (const PreconditionError& error) {
      spdlog::error("{}: {}", name, error.what());
      return Clock::now() + kDelayAfterPreconditionError;
    } catch (const std::exception& error) {
      spdlog::warn("{}: {}", name, error.what());
      return Clock::now() + kDelayAfterError;
    }
  });
}

void JobPool::reap_jobs() {
  for (auto& [name, next_start] : running_) {
    if (is_ready(next_start)) {
      delayed_[name] = next_start.get();
    }
  }
  std::erase_if(running_, [](const auto& job) { return !job.second.valid(); });
  std::erase_if(delayed_, [](const auto& job) { return job.second <= Clock::now(); });
}

}  // namespace pgreshard

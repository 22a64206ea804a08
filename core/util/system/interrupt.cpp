#include "core/util/system/interrupt.hpp"

#include <algorithm>
#include <atomic>
#include <thread>
#include <utility>

#include "core/util/errors.hpp"

namespace pgreshard {
namespace {

std::atomic<bool> is_process_stopping = false;
thread_local TaskContext task_context;
thread_local int uninterruptible_depth = 0;

}  // namespace

const TaskContext& get_task_context() {
  return task_context;
}

TaskScope::TaskScope(std::stop_token token, const BlockerListener* listener)
    : previous_(task_context) {
  task_context.stop_tokens.push_back(std::move(token));
  if (listener != nullptr) {
    task_context.blocker_listener = listener;
  }
}

TaskScope::TaskScope(TaskContext context)
    : previous_(std::exchange(task_context, std::move(context))) {}

TaskScope::~TaskScope() {
  task_context = std::move(previous_);
}

ReportedBlocker::ReportedBlocker(const std::string& blocker) {
  if (task_context.blocker_listener != nullptr) {
    (*task_context.blocker_listener)(blocker);
  }
}

ReportedBlocker::~ReportedBlocker() {
  if (task_context.blocker_listener != nullptr) {
    (*task_context.blocker_listener)("");
  }
}

void request_stop() noexcept {
  is_process_stopping = true;
}

bool stop_requested() {
  return is_process_stopping ||
         std::ranges::any_of(task_context.stop_tokens,
                             [](const std::stop_token& token) { return token.stop_requested(); });
}

void clear_stop_request() {
  is_process_stopping = false;
}

bool is_interruptible() {
  return uninterruptible_depth == 0;
}

void check_interrupt() {
  if (stop_requested() && is_interruptible()) {
    throw Interrupted();
  }
}

void sleep_interruptibly(Duration duration) {
  const Deadline end = Clock::now() + duration;
  check_interrupt();
  while (Clock::now() < end) {
    std::this_thread::sleep_until(std::min(end, Clock::now() + Duration(50)));
    check_interrupt();
  }
}

Uninterruptible::Uninterruptible() {
  ++uninterruptible_depth;
}

Uninterruptible::~Uninterruptible() {
  --uninterruptible_depth;
}

}  // namespace pgreshard

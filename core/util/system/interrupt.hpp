#pragma once

#include <functional>
#include <future>
#include <stop_token>
#include <string>
#include <vector>

#include "core/util/units.hpp"

// Cooperative cancellation. Every wait, including one for a blocked statement, calls
// check_interrupt(), which observes the process-wide stop flag and the thread's stop tokens.
namespace pgreshard {

// Receives a description of what a wait is blocked by, and an empty string when that wait ends.
// Called from any thread.
using BlockerListener = std::function<void(const std::string& blocker)>;

// The thread-local state of one task, such as a move. Threads that start_task() creates inherit it.
struct TaskContext {
  std::vector<std::stop_token> stop_tokens;
  const BlockerListener* blocker_listener = nullptr;
};

const TaskContext& get_task_context();

// Changes this thread's TaskContext until it is destroyed.
class TaskScope {
 public:
  // Adds `token` to those of the enclosing scopes. `listener`, if given, must outlive the scope.
  explicit TaskScope(std::stop_token token, const BlockerListener* listener = nullptr);
  // Replaces the context. With an empty one, only request_stop() interrupts the thread.
  explicit TaskScope(TaskContext context);
  ~TaskScope();
  TaskScope(const TaskScope&) = delete;
  TaskScope& operator=(const TaskScope&) = delete;

 private:
  TaskContext previous_;
};

// Reports `blocker` to this thread's BlockerListener, if it has one, until it is destroyed.
class ReportedBlocker {
 public:
  explicit ReportedBlocker(const std::string& blocker);
  ~ReportedBlocker();
  ReportedBlocker(const ReportedBlocker&) = delete;
  ReportedBlocker& operator=(const ReportedBlocker&) = delete;
};

// Runs `work` on a new thread in this thread's TaskContext. The future's destructor joins it.
template <typename Work>
auto start_task(Work work) {
  return std::async(std::launch::async,
                    [context = get_task_context(), work = std::move(work)] mutable {
                      const TaskScope scope(std::move(context));
                      return work();
                    });
}

// Sets the process-wide stop flag. Async-signal-safe.
void request_stop() noexcept;
// Clears that flag, for the cleanup that a command does after its threads have stopped.
void clear_stop_request();
// Whether the process-wide flag is set, or one of this thread's tokens is stopped.
bool stop_requested();

// Throws Interrupted if stop_requested(), unless this thread is Uninterruptible.
void check_interrupt();

// False while this thread is Uninterruptible.
bool is_interruptible();

// Sleeps for `duration`, and calls check_interrupt() at least every 50 ms.
void sleep_interruptibly(Duration duration);

// Defers interrupts on this thread until it is destroyed: half a cutover would block a tenant.
class Uninterruptible {
 public:
  Uninterruptible();
  ~Uninterruptible();
  Uninterruptible(const Uninterruptible&) = delete;
  Uninterruptible& operator=(const Uninterruptible&) = delete;
};

}  // namespace pgreshard

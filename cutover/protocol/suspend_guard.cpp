#include "cutover/protocol/suspend_guard.hpp"

#include <atomic>
#include <csignal>
#include <mutex>

namespace pgreshard {
namespace {

std::mutex suspend_mutex;
int suspend_guard_count = 0;
sighandler_t previous_sigtstp_handler = SIG_DFL;
sighandler_t previous_sigttou_handler = SIG_DFL;
std::atomic<bool> is_suspend_pending = false;

}  // namespace

SuspendGuard::SuspendGuard() {
  const std::scoped_lock lock(suspend_mutex);
  if (suspend_guard_count++ == 0) {
    previous_sigtstp_handler = std::signal(SIGTSTP, [](int) { is_suspend_pending = true; });
    previous_sigttou_handler = std::signal(SIGTTOU, SIG_IGN);
  }
}

SuspendGuard::~SuspendGuard() {
  const std::scoped_lock lock(suspend_mutex);
  if (--suspend_guard_count == 0) {
    std::signal(SIGTTOU, previous_sigttou_handler);
    std::signal(SIGTSTP, previous_sigtstp_handler);
    // raise() stops the process before it returns, and so before another pause can begin.
    if (is_suspend_pending.exchange(false)) {
      std::raise(SIGTSTP);
    }
  }
}

}  // namespace pgreshard

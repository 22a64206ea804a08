#pragma once

namespace pgreshard {

// While any of these lives, on any thread, job control cannot suspend the process. A SIGTSTP
// (Ctrl-Z) is delivered when the last one is destroyed. SIGTTOU is ignored, so that a background
// job can log to a terminal that has `tostop` set.
class SuspendGuard {
 public:
  SuspendGuard();
  ~SuspendGuard();
  SuspendGuard(const SuspendGuard&) = delete;
  SuspendGuard& operator=(const SuspendGuard&) = delete;
};

}  // namespace pgreshard

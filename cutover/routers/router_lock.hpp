#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "core/config/config.hpp"
#include "core/postgres/connection/session_pool.hpp"

namespace pgreshard {

// The fleet-wide right to rewrite the routers: an advisory lock in the directory's database. It has
// a session of its own, because it is held across the commit of a route. A thread renews it, so a
// process that is suspended loses it after 3 s.
class RouterLock {
 public:
  explicit RouterLock(const Config& config);
  ~RouterLock();
  RouterLock(const RouterLock&) = delete;
  RouterLock& operator=(const RouterLock&) = delete;

  // Waits for the lock. Does nothing if this object holds it.
  void acquire();
  // Asks the server whether the lock has been held without interruption since acquire().
  bool renew();
  // Returns the same as renew().
  bool release();

 private:
  bool run_if_held(const std::string& sql);

  SessionPool sessions_;
  std::mutex mutex_;
  Session* holder_ = nullptr;  // null unless the lock is held
  std::condition_variable_any stopping_;
  std::jthread renewer_;
};

}  // namespace pgreshard

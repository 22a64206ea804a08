#pragma once

#include <functional>
#include <future>
#include <map>
#include <string>

#include "core/util/units.hpp"

namespace pgreshard {

// Runs named jobs, each on its own thread and at most one for each name. A job's failure is logged,
// and delays its next start. The destructor joins all threads.
class JobPool {
 public:
  // Does nothing unless can_start(name). `delay` separates a successful run from the next.
  void start(const std::string& name, Duration delay, std::move_only_function<void()> work);
  [[nodiscard]] bool can_start(const std::string& name) const;
  [[nodiscard]] bool is_running(const std::string& name) const { return running_.contains(name); }
  void cancel_delay(const std::string& name) { delayed_.erase(name); }
  // Joins the jobs that have ended, and removes the delays that have expired.
  void reap_jobs();

 private:
  std::map<std::string, std::future<Deadline>> running_;
  std::map<std::string, Deadline> delayed_;
};

template <typename Result>
bool is_ready(const std::future<Result>& future) {
  return future.valid() && future.wait_for(Duration(0)) == std::future_status::ready;
}

}  // namespace pgreshard

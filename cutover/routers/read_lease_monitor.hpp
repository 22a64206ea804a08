#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "core/config/config.hpp"

namespace pgreshard {

// A read route expires by itself, but a router must be repointed. This does so on its own thread,
// because a route expires when the replay thread is blocked. The WatchdogProcess
// does so once this object is destroyed, or this process dies.
class ReadLeaseMonitor {
 public:
  explicit ReadLeaseMonitor(const Config& config);
  ~ReadLeaseMonitor();
  ReadLeaseMonitor(const ReadLeaseMonitor&) = delete;
  ReadLeaseMonitor& operator=(const ReadLeaseMonitor&) = delete;

  // The tenants' reads were leased until `expiry` at the latest.
  void record_renewal(const Tenants& tenants, Deadline expiry);

 private:
  void monitor_expiries(const Config& config, const std::stop_token& stop);
  // Waits one poll interval, then removes and returns the tenants whose read lease has expired.
  Tenants wait_for_expired(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any stopping_;
  std::map<TenantId, Deadline> expiries_;
  std::jthread thread_;
};

}  // namespace pgreshard

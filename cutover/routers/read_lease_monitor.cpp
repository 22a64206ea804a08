#include "cutover/routers/read_lease_monitor.hpp"

#include <spdlog/spdlog.h>

#include "cutover/protocol/watchdog_process.hpp"
#include "cutover/routers/routers.hpp"

namespace pgreshard {

ReadLeaseMonitor::ReadLeaseMonitor(const Config& config)
    : thread_([this, &config](const std::stop_token& stop) { monitor_expiries(config, stop); }) {
  WatchdogProcess::get_instance().register_flip(config);
}

ReadLeaseMonitor::~ReadLeaseMonitor() {
  WatchdogProcess::get_instance().unregister_flip();
}

void ReadLeaseMonitor::record_renewal(const Tenants& tenants, Deadline expiry) {
  const std::scoped_lock lock(mutex_);
  for (const TenantId& tenant : tenants) {
    expiries_[tenant] = expiry;
  }
}

void ReadLeaseMonitor::monitor_expiries(const Config& config, const std::stop_token& stop) {
  constexpr std::chrono::seconds kRetry{5};
  Directory directory(config);
  Routers routers(config, directory);
  while (!stop.stop_requested()) {
    const Tenants expired = wait_for_expired(stop);
    try {
      if (!expired.empty()) {
        routers.repoint_reads();
      }
    } catch (const std::exception& error) {
      spdlog::warn("cannot send the reads of {} back: {}", describe(expired), error.what());
      record_renewal(expired, Clock::now() + kRetry);
    }
  }
}

Tenants ReadLeaseMonitor::wait_for_expired(const std::stop_token& stop) {
  constexpr Duration kInterval{50};
  std::unique_lock lock(mutex_);
  stopping_.wait_for(lock, stop, kInterval, [] { return false; });
  Tenants expired;
  const Deadline now = Clock::now();
  for (const auto& [tenant, expiry] : expiries_) {
    if (expiry < now) {
      expired.push_back(tenant);
    }
  }
  std::erase_if(expiries_, [&](const auto& entry) { return entry.second < now; });
  return expired;
}

}  // namespace pgreshard

#include "cutover/routers/router_lock.hpp"

#include <fmt/format.h>

#include <utility>

#include "core/util/system/interrupt.hpp"

namespace pgreshard {
namespace {

constexpr Duration kRouterLockExpiry{3000};
constexpr Duration kRouterLockRenewalInterval{500};
constexpr std::string_view kRouterLockKey = "hashtextextended('pgreshard routers', 0)";

}  // namespace

RouterLock::RouterLock(const Config& config)
    : sessions_(config.directory.value_or(config.default_home()), 1) {}

RouterLock::~RouterLock() {
  release();
}

void RouterLock::acquire() {
  if (renew()) {
    return;
  }
  renewer_ = {};
  Session& session = sessions_[0];
  try {
    session.run(fmt::format("SET idle_session_timeout = {}; SELECT pg_advisory_lock({})",
                            kRouterLockExpiry.count(), kRouterLockKey));
  } catch (const std::exception&) {
    session.close();
    throw;
  }
  holder_ = &session;
  renewer_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex wait_mutex;
    std::unique_lock lock(wait_mutex);
    while (!stopping_.wait_for(lock, stop, kRouterLockRenewalInterval,
                               [&] { return stop.stop_requested(); })) {
      renew();
    }
  });
}

bool RouterLock::renew() {
  return run_if_held("SELECT");
}

bool RouterLock::release() {
  renewer_ = {};
  const bool was_held = run_if_held(
      fmt::format("SET idle_session_timeout = 0; SELECT pg_advisory_unlock({})", kRouterLockKey));
  holder_ = nullptr;
  return was_held;
}

bool RouterLock::run_if_held(const std::string& sql) {
  const std::scoped_lock lock(mutex_);
  if (holder_ == nullptr) {
    return false;
  }
  try {
    const Uninterruptible finish;
    const DeadlineGuard limit(*holder_, Clock::now() + kRouterLockExpiry);
    holder_->run(sql);
    return true;
  } catch (const OperationError&) {
    std::exchange(holder_, nullptr)->close();
    return false;
  }
}

}  // namespace pgreshard

#include "core/directory/store_pool.hpp"

#include <poll.h>

#include "core/directory/directory.hpp"
#include "core/util/units.hpp"

namespace pgreshard {
namespace {

constexpr Duration kStorePoolTimeout{500};

// A server sends an idle session nothing but the notice that it ends the session.
bool has_pending_input(const StoreConnection& idle) {
  pollfd socket{idle.connection->sock(), POLLIN, 0};
  return poll(&socket, 1, 0) != 0;
}

}  // namespace

std::shared_ptr<StorePool> create_store_pool() {
  return std::make_shared<StorePool>();
}

std::unique_ptr<StoreConnection> StorePool::acquire(const std::string& address) {
  std::unique_lock lock(mutex_);
  released_.wait_for(lock, kStorePoolTimeout, [this] { return used_count_ < kStorePoolSize; });
  ++used_count_;
  while (!idle_.empty()) {
    std::unique_ptr<StoreConnection> idle = std::move(idle_.back());
    idle_.pop_back();
    if (idle->address == address && !has_pending_input(*idle)) {
      return idle;
    }
  }
  return nullptr;
}

void StorePool::release(std::unique_ptr<StoreConnection> connection) noexcept {
  const std::scoped_lock lock(mutex_);
  --used_count_;
  if (connection && used_count_ + std::ssize(idle_) < kStorePoolSize) {
    idle_.push_back(std::move(connection));
  }
  released_.notify_one();
}

void StorePool::add_idle(std::unique_ptr<StoreConnection> connection) noexcept {
  const std::scoped_lock lock(mutex_);
  if (connection && used_count_ + std::ssize(idle_) < kStorePoolSize) {
    idle_.push_back(std::move(connection));
  }
}

}  // namespace pgreshard

#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <pqxx/pqxx>
#include <string>
#include <vector>

#include "core/postgres/connection/watchdog.hpp"

namespace pgreshard {

struct StoreConnection {
  std::string address;
  std::unique_ptr<pqxx::connection> connection;
  std::unique_ptr<Watchdog> watchdog;
};

// The directory connections that all threads of a process share, for one statement or transaction
// at a time. Thread-safe.
//
// A thread that finds kStorePoolSize of them in use waits for one, but only briefly, and then opens
// another: their users may be blocked by a lock that this thread is about to release.
class StorePool {
 public:
  // Returns null if the caller must connect. Either way, it must call release() once.
  std::unique_ptr<StoreConnection> acquire(const std::string& address);
  // `connection` is null if it failed, or if the caller keeps it.
  void release(std::unique_ptr<StoreConnection> connection) noexcept;
  // Adds a connection that a caller has kept, or closes it if the pool is full.
  void add_idle(std::unique_ptr<StoreConnection> connection) noexcept;

 private:
  std::mutex mutex_;
  std::condition_variable released_;
  int used_count_ = 0;
  std::vector<std::unique_ptr<StoreConnection>> idle_;
};

}  // namespace pgreshard

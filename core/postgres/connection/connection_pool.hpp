#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "core/util/units.hpp"

struct pg_conn;

namespace pgreshard {

struct IdleConnection {
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection;
  std::string address;
  Deadline opened;
};

// The idle connections of one move. A Session whose Endpoint has a pool takes its connection from
// it and returns it, because a new backend must first read its catalogs. A Session connects only if
// no connection to its database is idle, so the pool never raises the move's peak. It never blocks:
// core/directory/budget/connection_budget.hpp limits the peak before the move starts.
//
// Not for work that leaves what only the end of a connection removes: a temporary slot, or
// postgres_fdw's own connections. Thread-safe.
class ConnectionPool {
 public:
  // Sends a request to reset the session's state and locks, or else closes the connection.
  void release(IdleConnection idle) noexcept;
  // The caller must read the answer to that request.
  std::optional<IdleConnection> try_acquire(const std::string& address);
  void close_idle_connections() noexcept;

 private:
  void close_expired_connections();

  std::mutex mutex_;
  std::list<IdleConnection> idle_;
};

}  // namespace pgreshard

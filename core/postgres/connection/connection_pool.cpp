#include "core/postgres/connection/connection_pool.hpp"

#include <libpq-fe.h>

#include <algorithm>

#include "core/postgres/sql/forget_session.hpp"

namespace pgreshard {
namespace {

// After a failover, an address means another server.
constexpr Duration kMaxReusedConnectionAge{3000};
constexpr std::ptrdiff_t kMaxIdleConnectionsPerDatabase = 3;

}  // namespace

void ConnectionPool::release(IdleConnection idle) noexcept {
  PGconn* connection = idle.connection.get();
  const std::scoped_lock lock(mutex_);
  if (PQtransactionStatus(connection) == PQTRANS_IDLE &&
      std::ranges::count(idle_, idle.address, &IdleConnection::address) <
          kMaxIdleConnectionsPerDatabase &&
      PQsendQuery(connection, std::string(sql::forget_session).c_str()) == 1 &&
      PQflush(connection) == 0) {
    idle_.push_front(std::move(idle));
  }
  close_expired_connections();
}

std::optional<IdleConnection> ConnectionPool::try_acquire(const std::string& address) {
  const std::scoped_lock lock(mutex_);
  close_expired_connections();
  const auto found = std::ranges::find(idle_, address, &IdleConnection::address);
  if (found == idle_.end()) {
    return std::nullopt;
  }
  IdleConnection idle = std::move(*found);
  idle_.erase(found);
  return idle;
}

void ConnectionPool::close_idle_connections() noexcept {
  const std::scoped_lock lock(mutex_);
  idle_.clear();
}

void ConnectionPool::close_expired_connections() {
  idle_.remove_if([](const IdleConnection& idle) {
    return Clock::now() > idle.opened + kMaxReusedConnectionAge;
  });
}

}  // namespace pgreshard

#pragma once

#include <functional>
#include <memory>
#include <pqxx/pqxx>
#include <string>
#include <string_view>

#include "core/directory/store_pool.hpp"
#include "core/model/endpoint.hpp"
#include "core/model/ids.hpp"
#include "core/postgres/connection/watchdog.hpp"

namespace pgreshard {

// The directory's connection, private to core/directory/. Throws the errors of
// core/postgres/errors.hpp. After ConnectionLost the next call reconnects; no statement is
// repeated.
class Store {
 public:
  // With a `pool`, it has a connection only during a statement or transaction, unless pinned.
  Store(Endpoint endpoint, std::shared_ptr<StorePool> pool)
      : endpoint_(std::move(endpoint)), pool_(std::move(pool)) {}

  [[nodiscard]] const Endpoint& endpoint() const { return endpoint_; }

  // One statement; a transaction of its own unless inside transact(). Commits are synchronous.
  template <typename... Values>
  pqxx::result query(std::string_view sql, const Values&... values) {
    return execute([&](pqxx::transaction_base& transaction) {
      return transaction.exec_params(std::string(sql), values...);
    });
  }

  // Any number of statements, without parameters.
  pqxx::result run(std::string_view sql);

  void transact(const std::function<void()>& work);

  // Inside transact(), before DDL, which runs the application's event triggers.
  void use_application_search_path();

  // See DirectoryPin. Calls nest.
  void pin_connection() { ++pin_count_; }
  void unpin_connection() noexcept;
  // Never returns its connection to the pool again. Call it before taking a session lock.
  void dedicate_connection() { is_dedicated_ = true; }
  // dedicate_connection(), and runs `statements` now and after each reconnection.
  void add_session_state(const std::string& statements);

 private:
  pqxx::result execute(const std::function<pqxx::result(pqxx::transaction_base&)>& statement);
  void connect();
  void acquire_connection();
  std::unique_ptr<StoreConnection> take_shareable_connection();
  [[nodiscard]] Watchdog::Wait start_watchdog_wait();
  void translate_errors(const std::function<void()>& work);

  Endpoint endpoint_;
  std::shared_ptr<StorePool> pool_;
  int pin_count_ = 0;
  bool is_dedicated_ = false;
  std::string session_state_;
  std::unique_ptr<pqxx::connection> connection_;
  std::unique_ptr<Watchdog> watchdog_;
  pqxx::transaction_base* transaction_ = nullptr;
};

// The first column of each row.
Tenants parse_tenant_rows(const pqxx::result& rows);

}  // namespace pgreshard

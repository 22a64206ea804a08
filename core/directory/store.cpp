#include "core/directory/store.hpp"

#include <fmt/format.h>

#include <experimental/scope>

#include "core/postgres/connection/connection_string.hpp"
#include "core/postgres/connection/direct_connection.hpp"
#include "core/postgres/connection/search_path.hpp"
#include "core/postgres/errors.hpp"
#include "core/postgres/sql/session_settings.hpp"
#include "core/util/system/interrupt.hpp"

namespace pgreshard {
namespace {

std::string get_first_line(const std::exception& error) {
  const std::string message = error.what();
  return message.substr(0, message.find('\n'));
}

}  // namespace

pqxx::result Store::run(std::string_view sql) {
  return execute(
      [&](pqxx::transaction_base& transaction) { return transaction.exec(std::string(sql)); });
}

void Store::transact(const std::function<void()>& work) {
  if (transaction_ != nullptr) {
    work();
    return;
  }
  translate_errors([&] {
    pqxx::work transaction(*connection_);
    transaction_ = &transaction;
    try {
      work();
    } catch (...) {
      transaction_ = nullptr;
      const Watchdog::Wait wait = start_watchdog_wait();
      transaction.abort();
      throw;
    }
    transaction_ = nullptr;
    const Watchdog::Wait wait = start_watchdog_wait();
    transaction.commit();
  });
}

void Store::use_application_search_path() {
  query("SELECT set_config('search_path', $1, true)",
        format_search_path(Session(endpoint_).get_application_schemas()));
}

pqxx::result Store::execute(const std::function<pqxx::result(pqxx::transaction_base&)>& statement) {
  if (transaction_ != nullptr) {
    const Watchdog::Wait wait = start_watchdog_wait();
    return statement(*transaction_);
  }
  pqxx::result result;
  translate_errors([&] {
    const Watchdog::Wait wait = start_watchdog_wait();
    pqxx::nontransaction autocommit(*connection_);
    result = statement(autocommit);
  });
  return result;
}

void Store::unpin_connection() noexcept {
  --pin_count_;
  if (pool_) {
    pool_->add_idle(take_shareable_connection());
  }
}

void Store::add_session_state(const std::string& statements) {
  dedicate_connection();
  run(statements);
  session_state_ += statements;
}

void Store::acquire_connection() {
  if (const auto idle = pool_ ? pool_->acquire(endpoint_.connection) : nullptr) {
    connection_ = std::move(idle->connection);
    watchdog_ = std::move(idle->watchdog);
  } else {
    connect();
  }
  if (!session_state_.empty()) {
    const Watchdog::Wait wait = start_watchdog_wait();
    pqxx::nontransaction(*connection_).exec(session_state_);
  }
}

std::unique_ptr<StoreConnection> Store::take_shareable_connection() {
  if (is_dedicated_ || pin_count_ > 0 || !connection_ || !connection_->is_open()) {
    return nullptr;
  }
  return std::make_unique<StoreConnection>(endpoint_.connection, std::move(connection_),
                                           std::move(watchdog_));
}

void Store::connect() {
  const std::string address = format_connection_string(get_connection_options(endpoint_, ""));
  std::unique_ptr<pqxx::connection> fresh;
  try {
    fresh = std::make_unique<pqxx::connection>(address);
  } catch (const pqxx::failure& error) {
    throw Unreachable(fmt::format("cannot reach the directory: {}", get_first_line(error)),
                      address);
  }
#if PQXX_VERSION_MAJOR < 7
  // It would connect again by itself, without our settings, and repeat the statement.
  fresh->inhibit_reactivation(true);
#endif
  watchdog_ = std::make_unique<Watchdog>(endpoint_, fresh->sock());
  const Watchdog::Wait wait = start_watchdog_wait();
  pqxx::nontransaction setup(*fresh);
  try {
    const pqxx::result backend =
        setup.exec(get_session_preamble(fresh->backendpid(), "pgreshard directory") +
                   std::string(sql::session_settings));
    watchdog_->identify(backend[0][0].c_str());
  } catch (const pqxx::sql_error& error) {
    throw_if_pooled(endpoint_.name, error.sqlstate());
    throw;
  }
  // Everybody needs the directory's rows, so a frozen process may not keep them locked for long.
  setup.exec("SET idle_in_transaction_session_timeout = '3s'");
  connection_ = std::move(fresh);
}

Watchdog::Wait Store::start_watchdog_wait() {
  return Watchdog::Wait(*watchdog_, is_interruptible());
}

void Store::translate_errors(const std::function<void()>& work) {
  const auto lost = [&](const std::exception& error) {
    const std::string cause =
        watchdog_ ? watchdog_->get_shutdown_cause(get_first_line(error)) : get_first_line(error);
    connection_ = nullptr;
    watchdog_.reset();
    check_interrupt();
    return ConnectionLost(fmt::format("cannot reach the directory: {}", cause));
  };
  const bool borrows_connection = pool_ && !connection_;
  const std::experimental::scope_exit release([&] {
    if (borrows_connection) {
      pool_->release(take_shareable_connection());
    }
  });
  try {
    if (!connection_) {
      acquire_connection();
    }
    work();
  } catch (const pqxx::sql_error& error) {
    if (!connection_ || !connection_->is_open()) {
      throw lost(error);
    }
    throw SqlError(fmt::format("the directory: {}", get_first_line(error)),
                   {std::string(error.sqlstate())});
  } catch (const pqxx::failure& error) {
    throw lost(error);
  }
}

Tenants parse_tenant_rows(const pqxx::result& rows) {
  Tenants tenants;
  for (const auto& row : rows) {
    tenants.push_back({row[0].c_str()});
  }
  return tenants;
}

}  // namespace pgreshard

// How a Session gets its connection and its settings.

#include <fmt/format.h>
#include <libpq-fe.h>

#include "core/postgres/connection/connection_pool.hpp"
#include "core/postgres/connection/connection_string.hpp"
#include "core/postgres/connection/direct_connection.hpp"
#include "core/postgres/connection/replica_role.hpp"
#include "core/postgres/connection/search_path.hpp"
#include "core/postgres/connection/session.hpp"
#include "core/postgres/connection/watchdog.hpp"
#include "core/postgres/sql/session_settings.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/interrupt.hpp"

namespace pgreshard {
namespace {

constexpr Duration kIdleConnectionTimeout{300};

}  // namespace

Session::Session(const Endpoint& endpoint, const SessionOptions& options)
    : name_(endpoint.name), connection_(nullptr, PQfinish), copy_message_(nullptr, PQfreemem) {
  check_interrupt();
  if (options.kind == SessionOptions::Kind::sql) {
    reusable_address_ = endpoint.connection;
    pool_ = endpoint.pool;
    if (reuse_idle_connection(endpoint, options)) {
      return;
    }
  }
  ConnectionOptions settings = get_connection_options(
      endpoint, options.kind == SessionOptions::Kind::console ? options.label : "");
  if (options.kind == SessionOptions::Kind::replication) {
    settings["replication"] = "database";
  }
  connection_.reset(PQconnectdb(format_connection_string(settings).c_str()));
  if (PQstatus(connection_.get()) != CONNECTION_OK) {
    throw Unreachable(fmt::format("cannot connect to {}: {}", name_, get_libpq_message()),
                      format_connection_string(settings));
  }
  PQsetnonblocking(connection_.get(), 1);
  PQsetNoticeProcessor(connection_.get(), [](void*, const char*) {}, nullptr);
  if (options.kind != SessionOptions::Kind::console) {
    watchdog_ = std::make_shared<Watchdog>(endpoint, PQsocket(connection_.get()));
    try {
      set_up(get_session_preamble(get_backend_pid(), options.label), options.settings);
    } catch (const SqlError& error) {
      throw_if_pooled(name_, error.fields().state);
      throw;
    }
  }
}

Session::~Session() {
  watchdog_.reset();
  if (connection_ && pool_) {
    pool_->release({std::move(connection_), std::move(reusable_address_), opened_});
  }
}

bool Session::reuse_idle_connection(const Endpoint& endpoint, const SessionOptions& options) {
  std::optional<IdleConnection> idle = pool_ ? pool_->try_acquire(reusable_address_) : std::nullopt;
  if (!idle) {
    return false;
  }
  connection_ = std::move(idle->connection);
  watchdog_ = std::make_shared<Watchdog>(endpoint, PQsocket(connection_.get()));
  try {
    const DeadlineGuard limit(*this, Clock::now() + kIdleConnectionTimeout);
    receive();
    set_up(fmt::format("SET application_name = {};", quote_literal(options.label)),
           options.settings);
  } catch (const OperationError&) {
    close();
    check_interrupt();
    return false;
  }
  opened_ = idle->opened;
  return true;
}

void Session::set_up(const std::string& preamble, const std::string& more_settings) {
  const Rows backend = run(preamble + std::string(kSetReplicaRole) +
                           std::string(sql::session_settings) + more_settings);
  watchdog_->identify(backend.front().text(0));
  application_schemas_.clear();
  // A walsender runs no function of the application, and must print qualified names.
  if (backend.front().boolean(1) && !reusable_address_.empty()) {
    application_schemas_ = join_path_schemas(read_application_schemas(*this));
  }
  if (!application_schemas_.empty()) {
    const std::string path = format_search_path(application_schemas_);
    run(fmt::format("SET search_path = {}; SET pgreshard.search_path = {}", path,
                    quote_literal(path)));
  }
}

void Session::reset_settings() {
  const Rows label = run("SHOW application_name");
  set_up(fmt::format("RESET ALL; SET application_name = {};", quote_literal(label.front().view(0))),
         "");
}

// A migration can add a function while the session is open. Callers retry a lost connection.
void Session::close_if_search_path_is_stale() {
  if (reusable_address_.empty()) {
    return;
  }
  const std::string current = Session({name_, reusable_address_}).get_application_schemas();
  if (!current.empty() && current != application_schemas_) {
    close();
    throw ConnectionLost(fmt::format(
        "closed the connection to {}: the application's functions now need the schemas {}", name_,
        current));
  }
}

}  // namespace pgreshard

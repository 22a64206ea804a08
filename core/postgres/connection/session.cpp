#include "core/postgres/connection/session.hpp"

#include <fmt/format.h>
#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <thread>
#include <utility>

#include "core/postgres/connection/watchdog.hpp"
#include "core/util/system/interrupt.hpp"

namespace pgreshard {
namespace {

constexpr Duration kInterruptLatency{100};
constexpr Duration kCancelGrace{500};
// undefined_table, undefined_object, undefined_function
constexpr auto kUndefinedNameStates = std::to_array<std::string_view>({"42P01", "42704", "42883"});

std::vector<const char*> get_parameter_pointers(const Parameters& parameters) {
  std::vector<const char*> pointers;
  pointers.reserve(parameters.size());
  for (const auto& parameter : parameters) {
    pointers.push_back(parameter ? parameter->c_str() : nullptr);
  }
  return pointers;
}

bool starts_copy(ExecStatusType status) {
  return status == PGRES_COPY_IN || status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH;
}

}  // namespace

int Session::get_backend_pid() const {
  return PQbackendPID(open_connection());
}

int Session::server_version() const {
  return PQserverVersion(open_connection());
}

std::string_view Session::get_server_encoding() const {
  return PQparameterStatus(open_connection(), "server_encoding");
}

bool Session::is_open() const {
  return PQstatus(connection_.get()) == CONNECTION_OK;
}

bool Session::in_transaction() const {
  return is_open() && PQtransactionStatus(connection_.get()) != PQTRANS_IDLE;
}

Rows Session::run(const std::string& sql) {
  send(sql);
  return receive();
}

Rows Session::query(const std::string& sql, const Parameters& parameters) {
  require_sent(PQsendQueryParams(open_connection(), sql.c_str(),
                                 static_cast<int>(parameters.size()), nullptr,
                                 get_parameter_pointers(parameters).data(), nullptr, nullptr, 0));
  return receive();
}

Rows Session::prepared(const std::string& sql, const Parameters& parameters) {
  if (!statement_names_.contains(sql)) {
    // A cancelled PREPARE may have created its statement, so a name is never reused.
    const std::string name = fmt::format("s{}", names_used_++);
    require_sent(PQsendPrepare(open_connection(), name.c_str(), sql.c_str(), 0, nullptr));
    receive();
    statement_names_.emplace(sql, name);
  }
  require_sent(PQsendQueryPrepared(open_connection(), statement_names_.at(sql).c_str(),
                                   static_cast<int>(parameters.size()),
                                   get_parameter_pointers(parameters).data(), nullptr, nullptr, 0));
  return receive();
}

void Session::send(const std::string& sql) {
  require_sent(PQsendQuery(open_connection(), sql.c_str()));
}

Rows Session::receive() {
  Rows kept;
  Rows failure;
  while (true) {
    while (PQisBusy(open_connection()) != 0) {
      wait(POLLIN, kNoDeadline);
      consume_input();
    }
    const Rows result(PQgetResult(connection_.get()));
    if (result.raw() == nullptr) {
      break;
    }
    const ExecStatusType status = PQresultStatus(result.raw());
    if (starts_copy(status)) {
      return kept;
    }
    if (status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE) {
      failure = failure.raw() == nullptr ? result : failure;
      const char* severity = PQresultErrorField(result.raw(), PG_DIAG_SEVERITY_NONLOCALIZED);
      // PgBouncer sends only the other field.
      severity =
          severity != nullptr ? severity : PQresultErrorField(result.raw(), PG_DIAG_SEVERITY);
      if (severity == nullptr || std::string_view(severity) != "ERROR") {
        close();
        break;
      }
    } else if (status == PGRES_TUPLES_OK || PQnfields(kept.raw()) == 0) {
      kept = result;
    }
  }
  if (failure.raw() != nullptr) {
    throw_error(failure);
  }
  return kept;
}

bool Session::has_answered_by(Deadline until) {
  while (PQisBusy(open_connection()) != 0) {
    if (!wait(POLLIN, until)) {
      return false;
    }
    consume_input();
  }
  return true;
}

void Session::rollback() noexcept {
  try {
    if (is_open() && PQtransactionStatus(connection_.get()) == PQTRANS_ACTIVE) {
      close();
    } else if (in_transaction()) {
      const Uninterruptible finish;
      const DeadlineGuard limit(*this, Clock::now() + std::chrono::seconds(5));
      run("ROLLBACK");
    }
  } catch (const std::exception&) {
    close();
  }
}

void Session::close() noexcept {
  connection_.reset();
  watchdog_.reset();
}

Deadline Session::set_deadline(Deadline deadline) {
  return std::exchange(deadline_, deadline);
}

std::optional<std::string_view> Session::read_copy(Deadline until) {
  while (true) {
    char* message = nullptr;
    const int length = PQgetCopyData(open_connection(), &message, 1);
    copy_message_.reset(message);
    if (length > 0) {
      return std::string_view(message, static_cast<std::size_t>(length));
    }
    if (length == -1) {
      receive();  // an error may follow the last row
      return std::nullopt;
    }
    if (length < 0) {
      throw_connection_lost();
    }
    if (!wait(POLLIN, until)) {
      return std::string_view();
    }
    consume_input();
  }
}

void Session::write_copy(std::string_view data) {
  require_sent(PQputCopyData(open_connection(), data.data(), static_cast<int>(data.size())));
}

Rows Session::end_copy() {
  require_sent(PQputCopyEnd(open_connection(), nullptr));
  return receive();
}

bool Session::wait(short events, Deadline until) {
  const std::shared_ptr<Watchdog> watchdog = watchdog_;  // cancel() may close the session
  std::optional<Watchdog::Wait> watched;
  if (watchdog && until == kNoDeadline) {
    watched.emplace(*watchdog);
  }
  while (true) {
    const Deadline now = Clock::now();
    try {
      check_interrupt();
      if (now >= deadline_) {
        throw TimedOut(fmt::format("a statement on {} was cancelled at its deadline", name_));
      }
    } catch (const OperationError&) {
      cancel();
      throw;
    }
    const Deadline wake = std::min({until, deadline_, now + kInterruptLatency});
    pollfd socket{PQsocket(open_connection()), events, 0};
    const auto timeout = std::max(std::chrono::ceil<Duration>(wake - now), Duration(0));
    if (poll(&socket, 1, static_cast<int>(timeout.count())) > 0) {
      return true;
    }
    if (Clock::now() >= until) {
      return false;
    }
  }
}

void Session::flush() {
  for (int pending = PQflush(open_connection()); pending != 0;
       pending = PQflush(open_connection())) {
    if (pending < 0) {
      throw_connection_lost();
    }
    wait(POLLIN | POLLOUT, kNoDeadline);
    consume_input();
  }
}

void Session::consume_input() {
  if (PQconsumeInput(open_connection()) == 0) {
    throw_connection_lost();
  }
}

void Session::require_sent(int libpq_result) {
  if (libpq_result <= 0) {
    throw_connection_lost();
  }
  flush();
}

// Leaves the session idle, or else closed.
void Session::cancel() noexcept {
  // PQcancel blocks for as long as the server is silent, so it gets a thread of its own.
  const std::shared_ptr<PGcancel> request(PQgetCancel(connection_.get()), PQfreeCancel);
  const auto delivered = std::make_shared<std::atomic<bool>>(false);
  std::thread([request, delivered] {
    std::array<char, 256> ignored{};
    PQcancel(request.get(), ignored.data(), ignored.size());
    *delivered = true;
  }).detach();

  // A request that is still on its way could hit the next statement.
  const Deadline deadline = Clock::now() + kCancelGrace;
  while (Clock::now() < deadline && PQconsumeInput(connection_.get()) != 0) {
    if (!*delivered || PQisBusy(connection_.get()) != 0) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      continue;
    }
    const Rows result(PQgetResult(connection_.get()));
    if (result.raw() == nullptr) {
      return;
    }
    if (starts_copy(PQresultStatus(result.raw()))) {
      break;
    }
  }
  close();
}

pg_conn* Session::open_connection() const {
  if (!connection_) {
    throw ConnectionLost(fmt::format("the connection to {} is closed", name_));
  }
  return connection_.get();
}

std::string Session::get_libpq_message() const {
  const std::string message = PQerrorMessage(connection_.get());
  return message.substr(0, message.find('\n'));
}

void Session::throw_connection_lost() {
  const std::string message = get_libpq_message();
  const std::string cause = watchdog_ ? watchdog_->get_shutdown_cause(message) : message;
  close();
  throw ConnectionLost(fmt::format("lost the connection to {}: {}", name_, cause));
}

void Session::throw_error(const Rows& result) {
  const auto field = [&](int code) {
    const char* value = PQresultErrorField(result.raw(), code);
    return std::string(value == nullptr ? "" : value);
  };
  if (!is_open()) {
    const std::string cause = PQresultErrorMessage(result.raw());
    throw ConnectionLost(
        fmt::format("lost the connection to {}: {}", name_, cause.substr(0, cause.find('\n'))));
  }
  const std::string message = fmt::format("{}: {}", name_, field(PG_DIAG_MESSAGE_PRIMARY));
  const SqlError::Fields fields{field(PG_DIAG_SQLSTATE), field(PG_DIAG_MESSAGE_DETAIL),
                                field(PG_DIAG_CONSTRAINT_NAME), field(PG_DIAG_COLUMN_NAME)};
  if (!std::ranges::contains(kUndefinedNameStates, fields.state) ||
      field(PG_DIAG_INTERNAL_QUERY).empty()) {
    throw SqlError(message, fields);
  }
  close_if_search_path_is_stale();
  const std::string context = field(PG_DIAG_CONTEXT);
  throw FunctionLookupError(
      fmt::format("{}, in {}; if the object exists, name its schema with ALTER FUNCTION ... SET "
                  "search_path",
                  message, context.substr(0, context.find('\n'))),
      fields);
}

}  // namespace pgreshard

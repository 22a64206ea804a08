#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/model/endpoint.hpp"
#include "core/postgres/errors.hpp"
#include "core/postgres/rows.hpp"
#include "core/util/units.hpp"

struct pg_conn;

namespace pgreshard {

class Watchdog;

using Parameters = std::vector<std::optional<std::string>>;

struct SessionOptions {
  enum class Kind {
    sql,
    replication,  // a walsender, which also takes simple SQL
    console,      // as for PgBouncer's console: no settings and no watchdog, so set a deadline
  };
  std::string label = "pgreshard";  // its application_name
  Kind kind = Kind::sql;
  std::string settings;  // SET statements, sent with the standard ones
};

// The body of a function that the statement ran names an object that the server did not find.
class FunctionLookupError : public SqlError {
 public:
  using SqlError::SqlError;
};

// One libpq connection, for one thread at a time. Values print and parse the same way on every
// server (core/postgres/sql/session_settings.sql), the search path is that of
// core/postgres/connection/search_path.hpp, and row security raises an error instead of hiding
// rows. The constructor throws a PreconditionError, before it sets anything, if the endpoint is a
// connection pooler.
//
// Every wait throws Interrupted on Ctrl-C, TimedOut past the deadline, and ConnectionLost on a dead
// or stalled peer. After any of them the session may be closed; see is_open().
class Session {
 public:
  explicit Session(const Endpoint& endpoint, const SessionOptions& options = {});
  ~Session();
  Session(Session&&) = default;
  Session& operator=(Session&&) = default;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] int server_version() const;  // 150004
  [[nodiscard]] std::string_view get_server_encoding() const;
  [[nodiscard]] bool is_open() const;
  [[nodiscard]] bool in_transaction() const;
  [[nodiscard]] int get_backend_pid() const;  // as reported at login
  // The application's schemas on the search path, with commas between them.
  [[nodiscard]] const std::string& get_application_schemas() const { return application_schemas_; }

  // Gives every setting the value that a new session would have now.
  void reset_settings();

  // Any number of statements in one message. Returns the last result that has columns, if any has.
  Rows run(const std::string& sql);
  // One statement with $1, $2, ...
  Rows query(const std::string& sql, const Parameters& parameters);
  // The same, parsed once for this session.
  Rows prepared(const std::string& sql, const Parameters& parameters = {});

  // run() in two halves, so that several servers can work at once. After a statement that starts a
  // COPY, receive() returns when the COPY has begun, and again when it has ended.
  void send(const std::string& sql);
  Rows receive();
  // Waits for the result of send(). Returns false at `until`, and cancels nothing.
  bool has_answered_by(Deadline until);

  // Ends an open transaction, if there is one. Closes the session if that fails.
  void rollback() noexcept;
  void close() noexcept;

  // Applies to every later wait. Returns the previous deadline.
  Deadline set_deadline(Deadline deadline);

  // The next message of a COPY TO, valid until the next call; nullopt at its end. An empty message
  // means that `until` passed with no data.
  std::optional<std::string_view> read_copy(Deadline until = kNoDeadline);
  void write_copy(std::string_view data);
  Rows end_copy();

 private:
  bool reuse_idle_connection(const Endpoint& endpoint, const SessionOptions& options);
  void set_up(const std::string& preamble, const std::string& more_settings);
  bool wait(short events, Deadline until);
  void flush();
  void consume_input();
  void require_sent(int libpq_result);
  void cancel() noexcept;
  [[nodiscard]] pg_conn* open_connection() const;
  [[nodiscard]] std::string get_libpq_message() const;  // its first line
  [[noreturn]] void throw_connection_lost();
  [[noreturn]] void throw_error(const Rows& result);
  void close_if_search_path_is_stale();

  std::string name_;
  std::string reusable_address_;  // empty if the connection must end with the session
  std::shared_ptr<ConnectionPool> pool_;
  std::string application_schemas_;
  Deadline opened_ = Clock::now();
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
  std::shared_ptr<Watchdog> watchdog_;  // none for a console
  std::unique_ptr<char, void (*)(void*)> copy_message_;
  std::unordered_map<std::string, std::string> statement_names_;
  std::size_t names_used_ = 0;
  Deadline deadline_ = kNoDeadline;
};

// Gives a session a deadline for as long as it lives.
class DeadlineGuard {
 public:
  DeadlineGuard(Session& session, Deadline deadline)
      : session_(session), previous_(session.set_deadline(deadline)) {}
  ~DeadlineGuard() { session_.set_deadline(previous_); }
  DeadlineGuard(const DeadlineGuard&) = delete;
  DeadlineGuard& operator=(const DeadlineGuard&) = delete;

 private:
  Session& session_;
  Deadline previous_;
};

}  // namespace pgreshard

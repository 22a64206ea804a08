#pragma once

#include <string>
#include <string_view>

#include "core/util/errors.hpp"

namespace pgreshard {

// The server could not be reached, or the connection broke. If that happened during a commit, its
// outcome is unknown: look it up, never repeat the transaction blindly.
class ConnectionLost : public OperationError {
 public:
  explicit ConnectionLost(std::string message)
      : OperationError({.code = "connection.lost", .cause = std::move(message)}, true) {}

 protected:
  using OperationError::OperationError;
};

// A new connection could not be made, so nothing was sent.
class Unreachable : public ConnectionLost {
 public:
  // Repeats the login to `connection_string` once, because libpq does not report the SQLSTATE of a
  // failed one. The error is not retryable if the server rejects the role, password or database.
  Unreachable(std::string message, const std::string& connection_string);

 private:
  Unreachable(std::string message, bool is_rejected);
};

// A session's deadline passed. Its statement was cancelled, but may have completed first.
class TimedOut : public RetryableError {
 public:
  explicit TimedOut(std::string message) : RetryableError("timeout", std::move(message)) {}
};

// The server rejected a statement. what() names the server and holds its message. The code is
// "sql.SQLSTATE".
class SqlError : public OperationError {
 public:
  // The first two kinds are retryable.
  enum class Kind {
    transient,  // depends on timing, so the same statement may succeed
    fenced,     // a guard or a fencing token rejected it; retry only from the stored state
    server,     // the server lacks a resource, or had an I/O error
    statement,  // any other SQLSTATE
  };

  struct Fields {
    std::string state;
    std::string detail;  // may quote the application's values
    std::string constraint;
    std::string column;
  };

  SqlError(const std::string& message, Fields fields);

  [[nodiscard]] const Fields& fields() const { return fields_; }
  [[nodiscard]] Kind get_kind() const;
  // Takes a whole SQLSTATE, or the two characters of a class.
  [[nodiscard]] bool is(std::string_view state) const { return fields_.state.starts_with(state); }

 private:
  Fields fields_;
};

namespace sqlstate {
inline constexpr std::string_view kDataException = "22";
inline constexpr std::string_view kIntegrityViolation = "23";
inline constexpr std::string_view kSerializationFailure = "40001";
inline constexpr std::string_view kDeadlock = "40P01";
inline constexpr std::string_view kUniqueViolation = "23505";
inline constexpr std::string_view kUndefinedTable = "42P01";
inline constexpr std::string_view kSyntaxOrAccessRuleViolation = "42";
inline constexpr std::string_view kInsufficientPrivilege = "42501";
inline constexpr std::string_view kObjectInUse = "55006";
inline constexpr std::string_view kLockNotAvailable = "55P03";
inline constexpr std::string_view kQueryCanceled = "57014";
}  // namespace sqlstate

}  // namespace pgreshard

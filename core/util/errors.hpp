#pragma once

#include <stdexcept>
#include <string>
#include <vector>

namespace pgreshard {

// A finding or a failure: what happened, to which object, and what the operator should do.
struct Problem {
  // Only an error refuses. A warning reports a cost or a risk; a note is for information.
  enum class Severity { error, warning, note };

  // Stable, for scripts and tests: "CHECK" or "CHECK.REASON", such as "replica-identity.no-key".
  std::string code;
  std::string object;
  std::string cause;
  std::string remedy;
  Severity severity = Severity::error;

  // The part of `code` before the dot.
  [[nodiscard]] std::string get_check() const { return code.substr(0, code.find('.')); }
};
using Problems = std::vector<Problem>;

bool has_errors(const Problems& problems);
std::string describe(const Problem& problem);
std::string describe(const Problems& problems);

// The base of every error that the product raises on purpose. what() describes all of its problems.
class Error : public std::runtime_error {
 public:
  // Never empty.
  [[nodiscard]] const Problems& problems() const { return problems_; }
  // Whether the same command can succeed later with no change by the operator. Such an error gives
  // exit code 3, a UsageError 2, and every other error 1.
  [[nodiscard]] bool is_retryable() const { return is_retryable_; }

 protected:
  Error(const std::string& message, Problems problems, bool is_retryable);

 private:
  Problems problems_;
  bool is_retryable_;
};

// An invalid command line or configuration file.
class UsageError : public Error {
 public:
  explicit UsageError(const std::string& message, std::string code = "usage");
};

// The state of a database or router forbids the operation until the operator applies the remedies.
class PreconditionError : public Error {
 public:
  explicit PreconditionError(const Problems& problems);
  explicit PreconditionError(Problem problem) : PreconditionError(Problems{std::move(problem)}) {}
};

// Throws PreconditionError with the errors among `problems`, or else logs the warnings.
void refuse_on_errors(const Problems& problems);

// A step failed while it ran. Nothing is lost. what() is the problem's cause alone.
class OperationError : public Error {
 public:
  OperationError(const Problem& problem, bool is_retryable)
      : Error(problem.cause, {problem}, is_retryable) {}

  // The same code, remedy and retryability under another `message`.
  [[nodiscard]] OperationError with_message(std::string message) const;
};

class RetryableError : public OperationError {
 public:
  RetryableError(std::string code, std::string message)
      : OperationError({.code = std::move(code), .cause = std::move(message)}, true) {}
};

class PermanentError : public OperationError {
 public:
  PermanentError(std::string code, std::string message, std::string remedy)
      : OperationError(
            {.code = std::move(code), .cause = std::move(message), .remedy = std::move(remedy)},
            false) {}
};

// The operator asked the process to stop.
class Interrupted : public RetryableError {
 public:
  Interrupted() : RetryableError("interrupted", "stopped on request") {}
};

// These two take any exception, also one from a library, which is never retryable.
bool is_retryable(const std::exception& error);
Problems get_problems(const std::exception& error);

}  // namespace pgreshard

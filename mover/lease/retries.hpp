#pragma once

#include <exception>
#include <functional>

#include "core/util/errors.hpp"
#include "core/util/units.hpp"

namespace pgreshard {

// Decides whether to retry after an error, logs it, and backs off. Each attempt must start from the
// stored state, so that it learns the outcome of a commit whose reply was lost.
class RetryPolicy {
 public:
  // Call it in the handler of an OperationError; it rethrows unless the caller should retry.
  // `elapsed` is how long the attempt ran. A server that has never answered is more likely a wrong
  // address than a restart, hence `has_connected`.
  void handle_error(bool has_connected, Clock::duration elapsed);

 private:
  // Returns the number of related errors so far that are not known to be transient.
  int count_error(const OperationError& error, Clock::duration elapsed);
  void retry_if(bool should_retry, const OperationError& error) const;
  [[nodiscard]] Duration get_retry_delay() const;

  bool has_connected_ = false;
  int failure_count_ = 0;
  int error_count_ = 0;
  std::string last_error_;
  int resync_count_ = 0;  // after an UndecodableStream
};

// For a short step that is safe to repeat, on servers that have answered before.
template <typename Step>
auto retry_on_transient_error(const Step& step) {
  for (RetryPolicy retry_policy;;) {
    try {
      return step();
    } catch (const OperationError&) {
      retry_policy.handle_error(true, {});
    }
  }
}

// For longer work that resumes from the stored state. Repeats `work` only after ConnectionLost.
void retry_on_connection_loss(const std::function<void()>& work);

}  // namespace pgreshard

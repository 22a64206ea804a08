#include "mover/lease/retries.hpp"

#include "core/postgres/errors.hpp"
#include "tests/support/harness.hpp"

namespace pgreshard::test {
namespace {

// Of at most 5 attempts, each of which fails with `sqlstate` after `elapsed`.
int count_retried_attempts(const std::string& sqlstate, Clock::duration elapsed) {
  RetryPolicy policy;
  int retry_count = 0;
  try {
    for (; retry_count < 5; ++retry_count) {
      try {
        throw SqlError("s1: failed", {sqlstate});
      } catch (const OperationError&) {
        policy.handle_error(true, elapsed);
      }
    }
  } catch (const SqlError& error) {
    CHECK(error.is(sqlstate));
  }
  return retry_count;
}

}  // namespace

TEST_CASE("a permanent error at the end of a slow step is not retried indefinitely") {
  CHECK(count_retried_attempts("53100", std::chrono::minutes(5)) == 3);
  CHECK(count_retried_attempts("53100", std::chrono::hours(24)) == 5);
}

TEST_CASE("a transient SQLSTATE is retried more often than a rejected fencing token") {
  CHECK(count_retried_attempts("55P03", {}) == 5);
  CHECK(count_retried_attempts("RS003", {}) == 3);
}

}  // namespace pgreshard::test

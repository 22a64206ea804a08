#include "core/util/system/interrupt.hpp"

#include "core/postgres/connection/session.hpp"
#include "core/util/errors.hpp"
#include "core/util/system/parallel.hpp"
#include "tests/support/harness.hpp"

namespace pgreshard::test {

TEST_CASE("a stop token interrupts the threads of its task, and no other") {
  const std::stop_source outer;
  const std::stop_source inner;
  const TaskScope outer_scope(outer.get_token());
  const TaskScope inner_scope(inner.get_token());
  CHECK_NOTHROW(check_interrupt());

  std::stop_source(GENERATE(true, false) ? outer : inner).request_stop();
  std::atomic<int> stopped_count = 0;
  run_in_parallel(3, [&](std::size_t) { stopped_count += stop_requested() ? 1 : 0; });
  CHECK(stopped_count == 3);
  CHECK_FALSE(std::async(std::launch::async, stop_requested).get());
  {
    const TaskScope detached(TaskContext{});
    CHECK_NOTHROW(check_interrupt());
  }
  CHECK_THROWS_AS(check_interrupt(), Interrupted);
}

TEST_CASE("a stop token cancels a blocked statement", "[J1]") {
  const Database database;
  Client holder = database.owner();
  holder.run("SELECT pg_advisory_lock(1)");
  const auto count_waiters = [&] {
    return database.count("pg_stat_activity",
                          "datname = current_database() AND wait_event = 'advisory'");
  };
  std::jthread task([&](const std::stop_token& token) {
    const TaskScope scope(token);
    try {
      Session({"shard", database.url()}).run("SELECT pg_advisory_lock(1)");
    } catch (const Interrupted&) {
      return;
    }
  });
  REQUIRE(wait_until([&] { return count_waiters() == 1; }));

  task.request_stop();
  CHECK(wait_until([&] { return count_waiters() == 0; }));
  holder.run("SELECT pg_advisory_unlock(1)");
}

}  // namespace pgreshard::test

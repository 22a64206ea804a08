#include "core/postgres/connection/connection_pool.hpp"

#include "core/postgres/connection/session.hpp"
#include "tests/support/harness.hpp"

namespace pgreshard {
namespace {

std::string get_backend_pid(Session& session) {
  return session.run("SELECT pg_backend_pid()").front().text(0);
}

}  // namespace

TEST_CASE("a session that reuses a connection finds nothing of the one before") {
  const test::Database database;
  const Endpoint endpoint{"main", database.url(), std::make_shared<ConnectionPool>()};
  const auto state = [](Session& session) {
    return session
        .run(
            "SELECT concat_ws('=', name, setting) FROM pg_settings UNION ALL "
            "SELECT name FROM pg_prepared_statements UNION ALL SELECT name FROM pg_cursors "
            "UNION ALL SELECT relname FROM pg_class WHERE relpersistence = 't' ORDER BY 1")
        .values();
  };
  Session fresh(endpoint, {"second"});
  std::optional<Session> second;
  // On a slow machine the connection may be too old by then.
  REQUIRE(test::wait_until([&] {
    second.reset();
    std::optional<Session> first(std::in_place, endpoint, SessionOptions{"first"});
    const std::string backend = first->prepared("SELECT pg_backend_pid()").front().text(0);
    first->run(
        "SET session_replication_role = replica; CREATE TEMP TABLE scratch (); "
        "DECLARE rest CURSOR WITH HOLD FOR SELECT; SELECT pg_advisory_lock(1)");
    first.reset();
    fresh.run("SELECT pg_advisory_xact_lock(1)");
    return get_backend_pid(second.emplace(endpoint, SessionOptions{"second"})) == backend;
  }));

  CHECK(state(*second) == state(fresh));
}

TEST_CASE("a connection that has died, or is in a transaction, is not reused") {
  const test::Database database;
  const Endpoint endpoint{"main", database.url(), std::make_shared<ConnectionPool>()};
  const bool dies = GENERATE(true, false);
  std::string backend;
  {
    Session first(endpoint);
    backend = get_backend_pid(first);
    first.run(dies ? "SELECT" : "BEGIN");
  }
  if (dies) database.admin().run("SELECT pg_terminate_backend(" + backend + ", 10000)");

  Session second(endpoint);
  CHECK(get_backend_pid(second) != backend);
  CHECK_FALSE(second.in_transaction());
}

}  // namespace pgreshard

#include <future>
#include <utility>

#include "tests/move/scenario.hpp"

namespace pgreshard::test {
namespace {

// Tenant 1 is on main and tenant 2 on s1. Nothing makes the ids unique but the sequence.
struct Tickets : Fleet {
  explicit Tickets(int cache, const std::string& more_config = "sequences: {space: [ids]}")
      : Fleet({.schema = schema(cache), .config = "tenant: {column: tenant_id}\n" + more_config}) {
    (*this)["main"].run("INSERT INTO tickets (tenant_id) VALUES (1)");
    (*this)["s1"].run(schema(cache) + "INSERT INTO tickets (id, tenant_id) VALUES (0, 2)");
    ok({"install"});
  }

  static std::string schema(int cache) {
    return fmt::format(
        "CREATE SEQUENCE ids CACHE {}; CREATE TABLE tickets (tenant_id int NOT NULL, id int "
        "DEFAULT "
        "nextval('ids'), token uuid PRIMARY KEY DEFAULT gen_random_uuid());",
        cache);
  }

  /// Skips `draws` ids, and returns that of a new ticket.
  static std::int64_t add(Client& client, int tenant, int draws = 0) {
    return client.number(
        fmt::format("SELECT count(nextval('ids')) FROM generate_series(1, {});"
                    "INSERT INTO tickets (tenant_id) VALUES ({}) RETURNING id",
                    draws, tenant));
  }
};

}  // namespace

TEST_CASE("a tenant's ids go on rising after a cutover and after a rollback", "[E5][A15]") {
  const auto [cache, draws] = GENERATE(table<int, int>({{1, 10}, {1, 50000}, {20, 10}}));
  const Tickets fleet(cache);
  // Both sessions live on, with whatever they have cached.
  Client source = fleet["main"].app();
  Client destination = fleet["s1"].app();
  Tickets::add(destination, 2);
  const auto last_before = Tickets::add(source, 1, draws);

  fleet.ok(move_first());
  CHECK(Tickets::add(destination, 1) > last_before);
  const auto last_after = Tickets::add(destination, 1, draws);
  fleet.ok({"rollback", "1"});
  CHECK(Tickets::add(source, 1) > last_after);
}

TEST_CASE("ids that are drawn just before the pause are passed too", "[E5]") {
  const auto [cache, draws] = GENERATE(table<int, int>({{1, 500}, {1, 50000}, {20, 5000}}));
  const Tickets fleet(cache);
  Process move = fleet.freeze_at("cutover-prepared", move_first());
  Client source = fleet["main"].app();
  Client destination = fleet["s1"].app();
  Tickets::add(destination, 2);
  const auto last = Tickets::add(source, 1, draws);
  move.thaw();
  require_exit(move, 0);
  CHECK(Tickets::add(destination, 1) > last);
}

TEST_CASE("a sequence that is kept is raised without a gap") {
  const Tickets fleet(1, "sequences: {keep: [ids]}");
  fleet.ok(move_first());
  Client destination = fleet["s1"].app();
  CHECK(Tickets::add(destination, 1) == 2);
}

TEST_CASE("other tenants draw unique ids while the destination's sequences are raised", "[E12]") {
  const Tickets fleet(GENERATE(1, 20));
  Client source = fleet["main"].app();
  const auto last = Tickets::add(source, 1, 200000);
  std::atomic<bool> moving = true;
  const auto draw = [&] {
    Client client = fleet["s1"].app();
    for (std::int64_t previous = 0; moving;
         std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
      const auto id = Tickets::add(client, 2);
      if (std::exchange(previous, id) >= id) return false;
    }
    return Tickets::add(client, 2) > last;
  };
  auto one = std::async(std::launch::async, draw);
  auto other = std::async(std::launch::async, draw);
  const int code = fleet.run(move_first()).code;
  moving = false;

  CHECK(code == 0);
  CHECK(one.get());
  CHECK(other.get());
  CHECK(fleet["s1"].number("SELECT count(*) - count(DISTINCT id) FROM tickets") == 0);
}

}  // namespace pgreshard::test

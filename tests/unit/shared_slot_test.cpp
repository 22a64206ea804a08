#include "copier/decode/shared_slot.hpp"

#include "core/postgres/replication/pgoutput.hpp"
#include "tests/support/harness.hpp"

namespace pgreshard {

TEST_CASE("a shared slot is confirmed only as far as its slowest subscriber") {
  const test::Database database;
  const std::string name = "shared_" + database.name();
  database.run(fmt::format(
      "CREATE TABLE rows (); CREATE PUBLICATION {0} FOR TABLE rows; CREATE PUBLICATION {0}_roots",
      name));
  database.run("SELECT pg_create_logical_replication_slot('" + name + "', 'pgoutput')");
  const auto slot = std::make_shared<SharedSlot>(Endpoint{"main", database.url()}, name, false);
  SharedSlot::Subscriber quick(slot);
  std::optional<SharedSlot::Subscriber> slow(std::in_place, slot);
  const auto read_a_write = [&](SharedSlot::Subscriber& subscriber) {
    database.run("INSERT INTO rows DEFAULT VALUES");
    subscriber.resume(kNoDeadline);
    std::string_view message;
    while (!pgoutput::is_commit(message)) message = subscriber.next();
    const Lsn end = std::get<pgoutput::Commit>(pgoutput::parse(message)).end;
    subscriber.confirm(end);
    return end;
  };
  const auto is_confirmed = [&](Lsn position) {
    return database.count("pg_replication_slots",
                          fmt::format("slot_name = '{}' AND confirmed_flush_lsn = '{}'", name,
                                      position.text())) == 1;
  };

  const Lsn first = read_a_write(quick);
  read_a_write(quick);
  CHECK(read_a_write(*slow) == first);
  REQUIRE(test::wait_until([&] { return is_confirmed(first); }, std::chrono::seconds(20)));

  if (GENERATE(true, false)) {
    slow->release();
    const Lsn later = read_a_write(quick);
    CHECK(test::wait_until([&] { return is_confirmed(later); }));
  } else {
    slow.reset();
    for (int i = 0; i < 5; ++i) read_a_write(quick);
    CHECK(is_confirmed(first));
  }
}

}  // namespace pgreshard

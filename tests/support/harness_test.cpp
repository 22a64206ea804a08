#include "tests/support/harness.hpp"

namespace pgreshard::test {

TEST_CASE("the oracle ignores column order and settings, and sees a changed value") {
  const Database left;
  const Database right(Server::shared(), "ENCODING 'LATIN1' LOCALE 'C'");
  left.run("CREATE TABLE t (a numeric, b date, c text); INSERT INTO t VALUES (1, 'epoch', 'é')");
  right.run("CREATE TABLE t (c text, b date, a numeric); INSERT INTO t VALUES ('é', 'epoch', 1)");
  right.admin().run(fmt::format("ALTER DATABASE {} SET DateStyle = German", right.name()));
  require_same_rows(left, right, {"t"});

  const auto before = dump(right);
  CHECK(dump(right) == before);
  right.run("UPDATE t SET a = 1.0");
  CHECK(read_table_contents(left, "t") != read_table_contents(right, "t"));
  CHECK(dump(right) != before);
}

TEST_CASE("the ledger stays exact over a server crash, and reaches a promoted standby") {
  Server server;
  const Fleet fleet(
      {.schema = make_ledger_schema(), .shards = {{.name = "main", .server = &server}}});
  Ledger ledger(fleet);
  server.crash();
  server.start();
  ledger.wait_for_writes();
  ledger.require_intact(fleet["main"]);
  CHECK_FALSE(ledger.errors().empty());

  const auto standby = server.standby();
  standby->promote();
  Client promoted(standby->url(fleet["main"].name(), app_role));
  CHECK(promoted.number("SELECT count(*) FROM entries") == fleet["main"].count("entries"));
}

}  // namespace pgreshard::test

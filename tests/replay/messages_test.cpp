#include "tests/replay/replayed.hpp"

namespace pgreshard::test {
namespace {

constexpr const char* emit_marker_copy =
    "SELECT pg_logical_emit_message(true, 'pgreshard', "
    "json_build_object('move', 1, 'purpose', 'replay')::text);";

// Deletes a row of tenant 1 in a transaction that opens as pgreshard's own do.
void delete_in_own_transaction(const Fleet& fleet) {
  fleet["main"].run(
      "INSERT INTO pgreshard.copies VALUES (99, 1);"
      "BEGIN; SELECT pgreshard.begin_write(99, 1, 'cleanup', '{}');"
      "SET LOCAL session_replication_role = replica; DELETE FROM items WHERE id = 2; COMMIT");
}

}  // namespace

TEST_CASE("an application's logical messages do not affect replay", "[F16]") {
  const Replayed fleet(items_schema);
  fleet.catch_up();
  Client application = fleet["main"].app();
  int row_id = 0;
  for (const std::string emit :
       {emit_marker_copy, "SELECT pg_logical_emit_message(true, 'pgreshard_point', '');",
        "SELECT pg_logical_emit_message(false, 'pgreshard', '{}');",
        "SELECT pg_logical_emit_message(false, 'pgreshard_point', '');",
        "SELECT pg_logical_emit_message(true, 'pgreshard', '\\x00ff7b'::bytea);",
        "SELECT pg_logical_emit_message(true, '', '');"}) {
    const auto make_update = [&] {
      return fmt::format("UPDATE items SET n = 1 WHERE id = {};", row_id += 2);
    };
    application.run(emit);
    application.run(emit + make_update());
    application.run(make_update() + emit + make_update());
  }

  fleet.catch_up();

  CHECK(fleet["s1"].count("items", "n = 1") == 18);
  fleet.require_copy("items");
  CHECK(application.sqlstate("SELECT pgreshard.mark_own_transaction()") == "42501");
  CHECK(application.sqlstate("INSERT INTO pgreshard.own_transactions DEFAULT VALUES") == "42501");
}

TEST_CASE("replay skips pgreshard's own transactions", "[F16][C16]") {
  const Replayed fleet(items_schema);
  fleet.catch_up();
  delete_in_own_transaction(fleet);

  fleet.catch_up();

  CHECK(fleet["s1"].count("items", "id = 2") == 1);
  CHECK(fleet["main"].count("pgreshard.own_transactions") == 0);
}

TEST_CASE("a stream from 0.2.0 is repaired if a transaction's origin is unknown", "[F16]") {
  const Replayed fleet(items_schema);
  // The publication as 0.2.0 created it, before the move stores its fingerprint.
  Process move = fleet.freeze_at("slot-created", Replayed::until("replay"));
  fleet["main"].run(fmt::format(
      "ALTER PUBLICATION {} DROP TABLE pgreshard.own_transactions",
      fleet["main"].value("SELECT pubname FROM pg_publication WHERE pubname ~ '_roots$'")));
  move.thaw();
  REQUIRE(move.wait().code == 0);
  fleet.replay("UPDATE items SET n = 1 WHERE id = 2", "items");

  fleet.write(std::string(emit_marker_copy) + "UPDATE items SET n = 2 WHERE id = 4");
  const Outcome outcome = fleet.ok(Replayed::until("replay"));
  CHECK(outcome.has_event("repair.finished"));
  CHECK(outcome.output_contains(" 1 row"));

  fleet.require_copy("items");
  fleet.replay(std::string(emit_marker_copy) + "UPDATE items SET n = 3 WHERE id = 6", "items");
}

}  // namespace pgreshard::test

#include "tests/init/scenario.hpp"
#include "tests/sequences/helpers.hpp"

// Applications that create one sequence for each account when it signs up.
namespace pgreshard::test {
namespace {

const std::string accounts_section = "tenant: {table: accounts, column: account_id}\n";
const std::string per_tenant_section = "sequences: {per_tenant: ['ticket_seq_{tenant}']}\n";

struct NumberedTickets : Fleet {
  explicit NumberedTickets(const std::string& sequences_section)
      : Fleet({.schema = R"(
          CREATE TABLE accounts (id int PRIMARY KEY);
          CREATE TABLE tickets (account_id int REFERENCES accounts, number bigint, PRIMARY KEY (account_id, number));
          CREATE FUNCTION create_ticket_sequence() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
          BEGIN
              EXECUTE format('CREATE SEQUENCE ticket_seq_%s', NEW.id);
              RETURN NULL;
          END $$;
          CREATE TRIGGER sign_up AFTER INSERT ON accounts FOR EACH ROW EXECUTE FUNCTION create_ticket_sequence();
          CREATE FUNCTION number_ticket() RETURNS trigger LANGUAGE plpgsql AS $$
          BEGIN
              NEW.number := nextval('ticket_seq_' || NEW.account_id);
              RETURN NEW;
          END $$;
          CREATE TRIGGER number BEFORE INSERT ON tickets FOR EACH ROW EXECUTE FUNCTION number_ticket();
          INSERT INTO accounts VALUES (1), (2))",
               .config = accounts_section + sequences_section}) {}

  void sign_up(int account) const {
    (*this)["main"].app().run(fmt::format("INSERT INTO accounts VALUES ({})", account));
  }

  /// Returns the new ticket's number.
  std::int64_t add_ticket(const std::string& shard, int account) const {
    return (*this)[shard].app().number(
        fmt::format("INSERT INTO tickets VALUES ({}) RETURNING number", account));
  }
};

}  // namespace

TEST_CASE("a sign-up after install does not stop another tenant's cutover", "[G11]") {
  const bool is_listed_per_tenant = GENERATE(true, false);
  const NumberedTickets fleet(is_listed_per_tenant ? per_tenant_section
                                                   : "sequences: {keep: ['ticket_seq_*']}");
  fleet.ok({"install"});
  fleet.sign_up(3);
  CHECK(fleet.add_ticket("main", 1) == 1);
  CHECK(fleet.add_ticket("main", 3) == 1);

  fleet.ok({"move", "1", "--to", "s1"});
  CHECK(fleet.add_ticket("s1", 1) == 2);
  CHECK(fleet.add_ticket("main", 3) == 2);
  fleet.ok({"move", "3", "--to", "s1"});
  CHECK(fleet.add_ticket("s1", 3) == 3);
  fleet.ok({"verify"});
}

TEST_CASE("a tenant's own sequence moves with its value, step and grants, and returns", "[G11]") {
  const NumberedTickets fleet(per_tenant_section);
  fleet.ok({"install"});
  fleet.sign_up(3);
  fleet.sign_up(33);
  fleet["main"].run(
      "ALTER SEQUENCE ticket_seq_3 INCREMENT BY 5 RESTART WITH 100; GRANT SELECT ON ticket_seq_3 "
      "TO app");

  Process move = fleet.freeze_at("cutover-prepared", {"move", "3", "--to", "s1"});
  CHECK(fleet.add_ticket("main", 3) == 100);
  move.thaw();
  REQUIRE(move.wait().code == 0);
  CHECK(fleet.add_ticket("s1", 3) == 105);
  CHECK(fleet["s1"].app().number("SELECT last_value FROM ticket_seq_3") == 105);
  CHECK(fleet["s1"].count("pg_class", "relname = 'ticket_seq_33'") == 0);

  fleet["s1"].run("ALTER SEQUENCE ticket_seq_3 INCREMENT BY 2 RESTART WITH 10");
  CHECK(fleet.add_ticket("s1", 3) == 10);
  fleet.ok({"rollback", "3"});
  CHECK(fleet.add_ticket("main", 3) == 12);
}

TEST_CASE("a suspended cutover cannot set a tenant's sequence back", "[G11]") {
  const NumberedTickets fleet(per_tenant_section);
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1"});
  CHECK(fleet.add_ticket("s1", 1) == 1);
  // The statement that a process which was suspended in its pause would send next.
  fleet["s1"].run(fmt::format(
      "SELECT pgreshard.replace_sequence({}, '1', epoch) FROM pgreshard.guards WHERE tenant = '1'",
      literal(fleet["main"].value("SELECT pgreshard.describe_sequence('public.ticket_seq_1')"))));
  CHECK(fleet.add_ticket("s1", 1) == 2);
}

TEST_CASE("a kept sequence that the application drops does not stop a cutover", "[G11]") {
  const NumberedTickets fleet("sequences: {keep: ['ticket_seq_*']}");
  fleet.ok({"install"});
  Process move = fleet.freeze_at("cutover-prepared", {"move", "1", "--to", "s1"});
  fleet["main"].run("DELETE FROM accounts WHERE id = 2; DROP SEQUENCE ticket_seq_2");
  move.thaw();
  CHECK(move.wait().code == 0);
}

TEST_CASE("a spaced sequence that the destination lacks is refused", "[G11]") {
  const NumberedTickets fleet("sequences: {space: ['ticket_seq_*']}");
  fleet.ok({"install"});
  fleet.sign_up(3);
  fleet.ok({"install"});
  fleet.expect_error(1, "sequences.missing", {"move", "1", "--to", "s1"});
}

TEST_CASE("a tenant with its own sequence cannot be split", "[G11]") {
  const NumberedTickets fleet(per_tenant_section);
  fleet.ok({"install"});
  fleet.add_ticket("main", 1);
  fleet.expect_error(1, "sequences.split-tenant",
                     {"split", "1", "--by", "tickets.number", "--to", "main,s1"});
}

TEST_CASE("the sequence of a UUID tenant moves only if our role owns it", "[G11]") {
  const std::string tenant = "c4ca4238-a0b9-2382-0dcc-509a6f75849b";
  const std::string sequence = R"("Seq.c4ca4238_a0b9_2382_0dcc_509a6f75849b_no")";
  const Fleet fleet(
      {.schema = fmt::format(
           "CREATE TABLE notes (tenant_id uuid PRIMARY KEY); INSERT INTO notes VALUES ('{}')",
           tenant),
       .config = tenant_section + R"(sequences: {per_tenant: ['"Seq.{tenant}_no"']})"});
  fleet.ok({"install"});
  fleet["main"].admin().run(fmt::format("CREATE SEQUENCE {} START 7", sequence));
  fleet.expect_error(1, "sequences.owner", {"move", tenant, "--to", "s1"});

  fleet["main"].admin().run(fmt::format("ALTER SEQUENCE {} OWNER TO reshard", sequence));
  fleet.ok({"move", tenant, "--to", "s1"});
  CHECK(fleet["s1"].number(fmt::format("SELECT nextval('{}')", sequence)) == 7);
}

TEST_CASE("check and init advise per_tenant", "[G11]") {
  NumberedTickets fleet("");
  const auto problems = find_problems(fleet, "sequences.undecided");
  REQUIRE(problems.size() == 1);
  fleet.configure(accounts_section + get_remedy_line(problems.begin()->second));
  fleet.ok({"check"});

  CHECK_THAT(get_drafted(fleet, "--tenant-table", "accounts"),
             Catch::Contains("per_tenant:") && !Catch::Contains("UNDECIDED"));
  fleet.ok({"install"});
  CHECK(get_step(fleet["main"], "ticket_seq_1") == 1);

  fleet.configure(accounts_section + "sequences: {per_tenant: ['ticket_seq_*']}");
  fleet.expect_error(2, "config", {"check"});
}

}  // namespace pgreshard::test

#include "tests/sequences/helpers.hpp"

namespace pgreshard::test {
namespace {

const std::string timestamp_schema = R"(
  CREATE SEQUENCE c;
  CREATE TABLE events (
    id bigint PRIMARY KEY DEFAULT
      ((extract(epoch FROM statement_timestamp()) * 1000)::bigint << 10) | (nextval('c') % 1024),
    tenant_id int NOT NULL);
  INSERT INTO events (tenant_id) VALUES (1), (2);)";

const std::string mixed_schema = R"(
  CREATE SCHEMA other;
  CREATE SEQUENCE other.plain_id_seq;
  CREATE SEQUENCE "Unused, too";
  CREATE SEQUENCE blocks INCREMENT 50;
  CREATE SEQUENCE blocks_of_stride INCREMENT 32;
  CREATE SEQUENCE falling INCREMENT -1;
  CREATE SEQUENCE wheel MAXVALUE 99 CYCLE;
  CREATE SEQUENCE invoice_numbers;
  CREATE SEQUENCE in_function;
  CREATE SEQUENCE in_trigger;
  CREATE FUNCTION next_id() RETURNS bigint LANGUAGE plpgsql
    AS $$ DECLARE n bigint := nextval('in_function'); BEGIN RETURN n % 1024; END $$;
  CREATE FUNCTION set_position() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN NEW.position := nextval('public.in_trigger'); RETURN NEW; END $$;
  CREATE TABLE plain (id bigserial PRIMARY KEY, tenant_id int NOT NULL,
                      code int GENERATED ALWAYS AS IDENTITY, UNIQUE (tenant_id, code));
  CREATE TABLE viewed (id bigserial PRIMARY KEY, tenant_id int NOT NULL);
  CREATE VIEW last_viewed AS SELECT last_value FROM viewed_id_seq;
  CREATE TABLE reserved (id bigserial PRIMARY KEY, tenant_id int NOT NULL);
  CREATE FUNCTION reserve(n int) RETURNS bigint LANGUAGE sql AS $$
    SELECT setval(pg_get_serial_sequence('reserved', 'id'),
                  nextval(pg_get_serial_sequence('reserved', 'id')) + n) $$;
  CREATE TABLE items (id bigint PRIMARY KEY DEFAULT nextval('blocks'), tenant_id int NOT NULL,
                      b bigint UNIQUE DEFAULT nextval('blocks_of_stride'),
                      f bigint UNIQUE DEFAULT nextval('falling'), w int DEFAULT nextval('wheel'),
                      invoice text UNIQUE DEFAULT 'INV-' || nextval('invoice_numbers'),
                      hash bigint DEFAULT next_id(), position bigint, rank serial,
                      trace_id bigserial);
  CREATE TRIGGER set_position BEFORE INSERT ON items FOR EACH ROW EXECUTE FUNCTION set_position();
  CREATE TABLE jobs (id serial PRIMARY KEY, attempt serial))";

}  // namespace

TEST_CASE("install never spaces the counter of a timestamp id", "[F4]") {
  Fleet fleet({.schema = timestamp_schema});
  const auto insert_batch = [&](const std::string& shard) {
    return fleet[shard].app().sqlstate(
        "INSERT INTO events (tenant_id) SELECT 1 FROM generate_series(1, 1000)");
  };
  const std::string accept_section = "accept: {unique_per_shard: [events_pkey]}\n";
  fleet.configure(tenant_section + accept_section);
  const Outcome refused = fleet.run({"install", "--json"});
  REQUIRE(insert_batch("main").empty());
  CHECK(refused.code == 1);
  CHECK(refused.get_error_codes().contains("sequences.undecided"));

  // Two shards can compute the same id under any strategy, so the key needs accepting too.
  const std::string line =
      get_remedy_line(find_problems(fleet, "sequences.undecided").at("the sequence c"));
  CHECK(line == "sequences: {keep: [c]}\n");
  for (const std::string& section : {line, std::string("sequences: {range: [c]}")}) {
    fleet.configure(tenant_section + section);
    fleet.expect_error(1, "unique-per-shard", {"install"});
  }

  fleet.configure(tenant_section + accept_section + line);
  fleet.ok({"install"});
  CHECK(insert_batch("main").empty());
  fleet.ok({"move", "1", "--to", "s1"});
  CHECK(insert_batch("s1").empty());
  fleet.ok({"verify"});
}

TEST_CASE("check asks about every sequence that is not plain, and its remedy decides them",
          "[F4]") {
  const std::string rules = tenant_section + "tables: {jobs: local}\n";
  Fleet fleet({.schema = mixed_schema, .config = rules + "sequences: {stride: 32}"});
  const auto problems = find_problems(fleet, "sequences.undecided");
  std::map<std::string, std::string> advised;
  for (const auto& [object, problem] : problems) {
    const std::string remedy = problem.at("remedy");
    const std::size_t start = remedy.find('.') + 1;
    advised[object.substr(object.find("ce ") + 3)] = remedy.substr(start, remedy.find(':') - start);
  }
  REQUIRE(advised == std::map<std::string, std::string>{{"\"Unused, too\"", "space"},
                                                        {"blocks", "range"},
                                                        {"blocks_of_stride", "range"},
                                                        {"falling", "space"},
                                                        {"in_function", "keep"},
                                                        {"in_trigger", "space"},
                                                        {"invoice_numbers", "space"},
                                                        {"items_rank_seq", "space"},
                                                        {"items_trace_id_seq", "space"},
                                                        {"other.plain_id_seq", "space"},
                                                        {"reserved_id_seq", "range"},
                                                        {"viewed_id_seq", "space"},
                                                        {"wheel", "keep"}});

  fleet.configure(rules + get_remedy_line(problems.at("the sequence wheel")));
  fleet.ok({"install"});
  for (const auto& [sequence, step] : std::map<std::string, int>{{"plain_id_seq", 32},
                                                                 {"plain_code_seq", 32},
                                                                 {"\"Unused, too\"", 32},
                                                                 {"falling", -32},
                                                                 {"blocks", 50},
                                                                 {"in_function", 1},
                                                                 {"jobs_attempt_seq", 1}}) {
    CAPTURE(sequence);
    CHECK(get_step(fleet["main"], sequence) == step);
    CHECK(get_step(fleet["s1"], sequence) == step);
  }
  CHECK_FALSE(fleet.ok({"install"}).output_contains("sequence"));
  fleet.ok({"verify"});
}

TEST_CASE("init drafts the certain decisions and leaves the others undecided", "[F4]") {
  const Fleet fleet({.schema = timestamp_schema + mixed_schema});
  const auto report =
      fleet.json({"init", "--source", fleet["main"].url(), "--shard", "s1=" + fleet["s1"].url(),
                  "--tenant-column", "tenant_id", "--force"});
  const auto path = fleet.directory() / "pgreshard.yaml";
  std::string text = read_file(path);
  INFO(text);
  for (const std::string name :
       {"blocks", "blocks_of_stride", "falling", "wheel", "items_trace_id_seq"}) {
    CHECK(text.contains("\n    - " + name + "\n"));
  }
  CHECK(text.contains("# has the step 50"));
  CHECK_FALSE(text.contains("events_pkey"));
  CHECK(report.at("undecided").size() == 9);
  CHECK(find_problems(fleet, "sequences.undecided").size() == 9);

  for (std::size_t index = 0; (index = text.find("# - ")) != std::string::npos;) {
    text.erase(index, 2);
  }
  write_file(path, text);
  CHECK(fleet.expect(1, {"check", "--json"}).get_error_codes() ==
        std::set<std::string>{"unique-per-shard"});
}

TEST_CASE("patterns select sequences, and an exact name overrides them", "[F4]") {
  Fleet fleet({.schema = R"(
    CREATE TABLE notes (id serial PRIMARY KEY, tenant_id int NOT NULL);
    CREATE SEQUENCE ticket_1; CREATE SEQUENCE ticket_2; CREATE SEQUENCE "Ticket[3]";
    CREATE SEQUENCE wheel CYCLE)"});
  const auto configure = [&](const std::string& lists) {
    fleet.configure(tenant_section + "sequences: {" + lists + "}");
  };
  configure(R"(keep: ["ticket_*", '"Ticket[*"', wheel], space: ["*_2"])");
  fleet.expect_error(1, "sequences.conflict", {"install"});
  configure(R"(keep: ["*icket*", wheel], space: [public.wheel])");
  fleet.expect_error(1, "sequences.conflict", {"install"});
  configure(R"(keep: ["*icket*"], space: [wheel])");
  fleet.expect_error(1, "sequences.cycles", {"install"});
  configure(R"(keep: ["*icket*", wheel], range: [tiket_1])");
  fleet.expect_error(1, "sequences.unknown-name", {"install"});

  configure(R"(keep: ["public.ticket_*", '"Ticket[*"', wheel, "later_*"], space: [ticket_2])");
  CHECK(find_problems(fleet, "sequences.unused-pattern").size() == 1);
  fleet.ok({"install"});
  CHECK(get_step(fleet["s1"], "ticket_1") == 1);
  CHECK(get_step(fleet["s1"], "ticket_2") == 32);
  CHECK(get_step(fleet["s1"], "\"Ticket[3]\"") == 1);
}

TEST_CASE("a cycling sequence at its last value does not stop a cutover", "[F4]") {
  const InstalledFleet fleet({.schema = R"(
    CREATE SEQUENCE wheel MAXVALUE 99999 CYCLE;
    CREATE TABLE notes (id serial PRIMARY KEY, tenant_id int NOT NULL, n int DEFAULT nextval('wheel'));
    INSERT INTO notes (tenant_id) VALUES (1);
    SELECT setval('wheel', 99999))",
                              .config = tenant_section + "sequences: {keep: [wheel]}"});
  fleet.ok({"move", "1", "--to", "s1"});
  CHECK(fleet["s1"].app().number("INSERT INTO notes (tenant_id) VALUES (1) RETURNING n") == 1);
  fleet.ok({"verify"});
}

}  // namespace pgreshard::test

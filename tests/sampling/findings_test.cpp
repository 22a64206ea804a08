#include "tests/sampling/scenario.hpp"
#include "tests/split/shop.hpp"

namespace pgreshard::test {

TEST_CASE("a sample before install passes transactions that write one tenant each") {
  const Fleet fleet(make_tracker_plan());
  const Outcome outcome = sample_transactions(
      fleet,
      {R"(UPDATE projects SET name = 'a' WHERE id = 1; UPDATE tasks SET title = 'a' WHERE id = 1;
          INSERT INTO jobs DEFAULT VALUES; INSERT INTO icons VALUES (2, 'b'))",
       // Children before their parents.
       R"(INSERT INTO comments VALUES (10, 'Task', 10); INSERT INTO tasks VALUES (10, '', 10);
          INSERT INTO projects VALUES (10, 2))",
       "INSERT INTO files VALUES (10); INSERT INTO attachments VALUES (10, 3, 10)",
       // Parents before their children: rows from this sample, then rows from before it.
       "DELETE FROM projects WHERE id = 10; DELETE FROM comments WHERE id = 10",
       "DELETE FROM projects WHERE id = 4; DELETE FROM comments WHERE id = 4",
       "UPDATE users SET name = 'a'", "INSERT INTO jobs DEFAULT VALUES",
       "BEGIN; UPDATE projects SET name = 'b'; ROLLBACK"});

  CHECK(list_sample_findings(outcome) == Lines{});
  CHECK(get_sample_field(outcome, "transactions") == 6);
  CHECK(get_sample_field(outcome, "rows") == 18);
  CHECK(get_sample_field(outcome, "conclusive") == true);
  CHECK(outcome.code == 0);
  CHECK(fleet.find_leaked_objects() == "");
  CHECK(fleet["main"].count("pg_namespace", "nspname = 'pgreshard'") == 0);
}

TEST_CASE("a sample reports each kind of failing transaction, and no value but tenants") {
  const Fleet fleet(make_tracker_plan());
  const Outcome outcome = sample_transactions(
      fleet, {"UPDATE projects SET name = 'secret' WHERE id IN (1, 2)",
              "UPDATE projects SET name = 'secret'",
              "UPDATE users SET name = 'secret'; UPDATE tasks SET title = 'secret' WHERE id = 3",
              "UPDATE icons SET digest = 'secret'",
              "INSERT INTO comments (subject_type, subject_id) VALUES ('secret', 1)",
              "INSERT INTO comments (subject_type, subject_id) VALUES ('Task', 99)",
              "UPDATE projects SET name = 'secret' WHERE id = 1"});

  CHECK(list_sample_findings(outcome) ==
        Lines{"sample.two-tenants projects 2", "sample.tenant-and-reference tasks,users 1",
              "sample.copy-referenced-update icons 1", "sample.unowned-row comments 2"});
  CHECK(outcome.get_error_codes() == Lines{"sample.two-tenants", "sample.tenant-and-reference",
                                           "sample.copy-referenced-update", "sample.unowned-row"});
  CHECK(get_sample_field(outcome, "findings")[0]["example_tenants"] == nlohmann::json{"1", "2"});
  CHECK(get_sample_field(outcome, "failing_transactions") == 6);
  CHECK_FALSE(outcome.output_contains("secret"));
  CHECK(outcome.code == 1);
}

TEST_CASE("a sample finds the previous owner of a row, with any replica identity") {
  const std::string identity = GENERATE("DEFAULT", "FULL");
  const Fleet fleet(make_tracker_plan(fmt::format(
      "ALTER TABLE projects REPLICA IDENTITY {0}; ALTER TABLE tasks REPLICA IDENTITY {0};"
      "ALTER TABLE comments REPLICA IDENTITY {0}",
      identity)));
  const Outcome outcome = sample_transactions(
      fleet,
      {"DELETE FROM comments WHERE id IN (1, 2)", "UPDATE tasks SET project_id = 2 WHERE id = 1",
       "UPDATE projects SET account_id = 4 WHERE id = 3",
       // Project 3 and task 1 have their new owners from now on.
       "DELETE FROM projects WHERE id IN (3, 4)", "DELETE FROM tasks WHERE id IN (1, 2)",
       "INSERT INTO tasks VALUES (11, '', 1)", "INSERT INTO tasks VALUES (12, '', 2)",
       "DELETE FROM projects WHERE id IN (1, 2)"});

  Lines expected{"sample.two-tenants comments 1", "sample.two-tenants tasks 1",
                 "sample.two-tenants projects 1", "sample.two-tenants projects,tasks 1"};
  // The delete of task 3 does not name its project, whose owner has changed since the snapshot.
  if (identity == "DEFAULT") expected.insert("sample.unresolved-rows tasks");
  CHECK(list_sample_findings(outcome) == expected);
}

TEST_CASE("a sample accepts the referential actions of a reference row, and nothing more") {
  const Fleet fleet(make_tracker_plan());
  const Outcome outcome = sample_transactions(
      fleet, {"DELETE FROM users WHERE id = 1", "UPDATE users SET id = 20 WHERE id = 2",
              "UPDATE users SET name = 'a'; UPDATE memberships SET note = 'a' WHERE account_id = 1",
              "DELETE FROM users WHERE id = 3; UPDATE projects SET lead_id = 4 WHERE id = 1"});

  CHECK(list_sample_findings(outcome) == Lines{"sample.tenant-and-reference memberships,users 1",
                                               "sample.tenant-and-reference projects,users 1"});
}

TEST_CASE("a sample only warns of a sign-up, and of a row that is attached later") {
  const Fleet fleet(make_tracker_plan());
  const Outcome outcome = sample_transactions(
      fleet, {"INSERT INTO users VALUES (9); INSERT INTO accounts VALUES (9);"
              "INSERT INTO memberships (account_id, user_id) VALUES (9, 9)",
              "INSERT INTO files VALUES (9)", "INSERT INTO attachments VALUES (9, 1, 9)"});

  CHECK(list_sample_findings(outcome) ==
        Lines{"sample.sign-up accounts,memberships,users 1", "sample.unattached-row files 1"});
  CHECK(outcome.code == 0);
}

TEST_CASE("a sample recognizes a sign-up where the tenant table is a reference table") {
  const Fleet fleet(make_tracker_plan(
      "CREATE TABLE profiles (id bigint PRIMARY KEY, owner_id bigint NOT NULL REFERENCES accounts)",
      "  accounts: reference\n  profiles: {via: accounts}"));
  const Outcome outcome = sample_transactions(
      fleet, {"INSERT INTO accounts VALUES (9); INSERT INTO profiles VALUES (9, 9)",
              "INSERT INTO accounts VALUES (10); INSERT INTO profiles VALUES (1, 1)"});

  CHECK(list_sample_findings(outcome) == Lines{"sample.sign-up accounts,profiles 1",
                                               "sample.tenant-and-reference accounts,profiles 1"});
}

TEST_CASE("a sample applies placement.together") {
  const Fleet fleet(make_tracker_plan("", "placement: {together: [['01', 2], [2, 3]]}"));
  const Outcome outcome =
      sample_transactions(fleet, {"UPDATE projects SET name = 'a' WHERE id IN (1, 3)",
                                  "UPDATE tasks SET title = 'a' WHERE id IN (1, 2, 4)"});

  CHECK(list_sample_findings(outcome) == Lines{"sample.two-tenants tasks 1"});
}

TEST_CASE("a sample applies the nulls rule to a table and to the rows that it owns") {
  const auto [rule, expected] = GENERATE(table<std::string, Lines>(
      {{", nulls: reference",
        {"sample.tenant-and-reference projects,roles 1",
         "sample.tenant-and-reference grants,projects 2"}},
       {", nulls: local", {}},
       {"", {"sample.unowned-row roles 1", "sample.unowned-row grants 2"}}}));
  const Fleet fleet(make_tracker_plan(
      "CREATE TABLE roles (id bigint PRIMARY KEY, account_id bigint);"
      "CREATE TABLE grants (id bigint PRIMARY KEY, role_id bigint NOT NULL REFERENCES roles);"
      "INSERT INTO roles VALUES (1, NULL), (2, 1); INSERT INTO grants VALUES (1, 1)",
      fmt::format("  roles: {{column: account_id{}}}\n  grants: {{via: roles}}", rule)));
  const std::string tenant_write = "; UPDATE projects SET name = 'a' WHERE id = 1";
  const Outcome outcome =
      sample_transactions(fleet, {"INSERT INTO roles VALUES (3, NULL)" + tenant_write,
                                  "INSERT INTO grants VALUES (2, 3)" + tenant_write,
                                  "DELETE FROM grants WHERE id = 1" + tenant_write,
                                  "INSERT INTO grants VALUES (3, 2)" + tenant_write});

  CHECK(list_sample_findings(outcome) == expected);
}

TEST_CASE("a sample reports partitions under their root, including a new one") {
  const Fleet fleet(make_tracker_plan(R"(
      CREATE TABLE events (id uuid DEFAULT gen_random_uuid(), day int, account_id bigint NOT NULL,
                           PRIMARY KEY (id, day)) PARTITION BY LIST (day);
      CREATE TABLE events_1 (account_id bigint NOT NULL, day int NOT NULL, id uuid NOT NULL);
      ALTER TABLE events ATTACH PARTITION events_1 FOR VALUES IN (1);
      INSERT INTO events (day, account_id) VALUES (1, 1), (1, 2))"));
  Process process = start_sample(fleet);
  fleet["main"].run("CREATE TABLE events_2 PARTITION OF events FOR VALUES IN (2)");
  fleet["main"].run("UPDATE events SET day = 2 WHERE account_id = 1");
  fleet["main"].run("DELETE FROM events");
  const Outcome outcome = finish_sample(process);

  CHECK(list_sample_findings(outcome) == Lines{"sample.two-tenants events 1"});
  CHECK(get_sample_field(outcome, "transactions") == 2);
}

TEST_CASE("a sample tells the buckets of a split tenant apart, and skips pgreshard's writes") {
  const SplitShop fleet("1h");
  fleet.ok(split_first());
  // Buckets 0 and 1 stay on main. Users 2 and 8 are in bucket 0, and user 7 is in bucket 1.
  Process process = start_sample(fleet);
  fleet.ok({"cleanup", "--now"});
  const std::string orders = "(SELECT id FROM orders WHERE tenant_id = 1 AND user_id IN ({}))";
  for (const char* users : {"2, 8", "2, 7"}) {
    const std::string order_ids = fmt::format(fmt::runtime(orders), users);
    Client application = fleet["main"].app();
    application.run("UPDATE orders SET revision = 1 WHERE id IN " + order_ids);
    application.run("INSERT INTO items (tenant_id, order_id) SELECT 1, id FROM " + order_ids + "o");
    application.run("DELETE FROM notes WHERE order_id IN " + order_ids +
                    " AND order_id % 2 = " + (std::string(users) == "2, 8" ? "0" : "1"));
  }
  const Outcome outcome = finish_sample(process);

  CHECK(list_sample_findings(outcome) == Lines{"sample.two-buckets orders 1",
                                               "sample.two-buckets items 1",
                                               "sample.two-buckets notes 1"});
  CHECK(get_sample_field(outcome, "transactions") == 6);
}

TEST_CASE("a sample counts a transaction that is larger than a batch once") {
  const Fleet fleet(make_tracker_plan());
  const Outcome outcome = sample_transactions(
      fleet, {"UPDATE projects SET name = 'a' WHERE id = 2;"
              "INSERT INTO tasks (project_id) SELECT 1 FROM generate_series(1, 40000)",
              "DELETE FROM projects WHERE id = 1"});

  CHECK(list_sample_findings(outcome) == Lines{"sample.two-tenants projects,tasks 1"});
  CHECK(get_sample_field(outcome, "transactions") == 2);
  CHECK(get_sample_field(outcome, "rows") == 80003);
}

TEST_CASE("a sample resolves every owner while its snapshots are replaced") {
  const Fleet fleet(make_tracker_plan());
  Process process = start_sample(fleet, "4s");
  process.thaw();
  Client application = fleet["main"].app();
  Client observer = fleet["main"].admin();
  Lines confirmed_positions;
  // Each project is deleted 10 iterations after its insert, so some pairs span a new snapshot.
  for (int id = 100; process.running(); ++id) {
    application.run(
        fmt::format("INSERT INTO projects VALUES ({0}, {0} % 4 + 1);"
                    "INSERT INTO tasks VALUES ({0}, '', {0})",
                    id));
    application.run(fmt::format("DELETE FROM projects WHERE id = {}", id - 10));
    confirmed_positions.insert_range(
        observer.column("SELECT confirmed_flush_lsn FROM pg_replication_slots "
                        "WHERE database = current_database()"));
  }
  const Outcome outcome = process.wait();

  CHECK(list_sample_findings(outcome) == Lines{});
  CHECK(confirmed_positions.size() > 1);
  CHECK(outcome.code == 0);
}

}  // namespace pgreshard::test

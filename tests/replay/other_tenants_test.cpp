#include <random>

#include "tests/replay/replayed.hpp"

namespace pgreshard::test {
namespace {

// No key has the tenant. Rows with an odd id start as tenant 1's.
constexpr const char* kProjectsSchema = R"(
  CREATE TABLE labels (id int PRIMARY KEY, tenant_id int NOT NULL, n int NOT NULL DEFAULT 0);
  CREATE TABLE projects (id int PRIMARY KEY, tenant_id int NOT NULL, n int NOT NULL DEFAULT 0);
  CREATE TABLE tasks (id bigint PRIMARY KEY, n int NOT NULL DEFAULT 0,
    project_id bigint NOT NULL REFERENCES projects ON UPDATE CASCADE ON DELETE CASCADE);
  CREATE TABLE remarks (id text PRIMARY KEY, n int NOT NULL DEFAULT 0,
    task_id bigint NOT NULL REFERENCES tasks ON UPDATE CASCADE ON DELETE CASCADE);
  CREATE INDEX ON tasks (project_id);
  CREATE INDEX ON remarks (task_id);
  INSERT INTO labels SELECT g, 2 - g % 2 FROM generate_series(1, 40) g;
  INSERT INTO projects SELECT g, 2 - g % 2 FROM generate_series(1, 40) g;
  INSERT INTO tasks SELECT g, 0, g FROM generate_series(1, 40) g;
  INSERT INTO remarks SELECT g, 0, g FROM generate_series(1, 40) g;)";

struct FollowedProjects : Replayed {
  FollowedProjects()
      : Replayed(kProjectsSchema, "tables: {tasks: {via: projects}, remarks: {via: tasks}}\n") {
    catch_up();
  }

  [[nodiscard]] Process follow() const {
    return start({"move", "1", "--to", "s1", "--until", "replay", "--follow"});
  }

  /// Enough of tenant 2's updates for replay to load the keys of every table.
  void write_other_tenant() const {
    write(R"(DO $$ BEGIN FOR i IN 1..900 LOOP
      UPDATE labels SET n = i WHERE id = 2; UPDATE projects SET n = i WHERE id = 2;
      UPDATE tasks SET n = i WHERE id = 2; UPDATE remarks SET n = i WHERE id = '2';
      IF i % 100 = 0 THEN COMMIT; END IF; END LOOP; END $$)");
  }

  void require_replayed() const {
    write("INSERT INTO labels SELECT greatest(max(id), 1000) + 1, 1 FROM labels");
    const std::string last_label = "SELECT max(id) FROM labels";
    REQUIRE(wait_until([&] {
      return (*this)["s1"].admin().value(last_label) == (*this)["main"].admin().value(last_label);
    }));
    const std::string own_tasks = "project_id IN (SELECT id FROM projects WHERE tenant_id = 1)";
    require_copy("labels");
    require_copy("projects");
    require_copy("tasks", own_tasks);
    require_copy("remarks", "task_id IN (SELECT id FROM tasks WHERE " + own_tasks + ")");
  }
};

// Rows 1 and 2 of each table never change owner. A statement may match no row.
std::string make_random_project_write(std::mt19937& random) {
  constexpr auto kStatements = std::to_array<std::string_view>({
      "UPDATE labels SET tenant_id = 3 - tenant_id WHERE id = {0}",
      "UPDATE labels SET id = {1} WHERE id = {0} AND {1} NOT IN (SELECT id FROM labels)",
      "DELETE FROM labels WHERE id = {0}",
      "INSERT INTO labels VALUES ({0}, 1 + {1} % 2) ON CONFLICT DO NOTHING",
      "UPDATE projects SET tenant_id = 3 - tenant_id WHERE id = {0}",
      "UPDATE projects SET id = {1} WHERE id = {0} AND {1} NOT IN (SELECT id FROM projects)",
      "INSERT INTO projects VALUES ({0}, 1 + {1} % 2) ON CONFLICT DO NOTHING",
      "UPDATE tasks SET project_id = p.id FROM projects p WHERE tasks.id = {0} AND p.id = {1}",
      "UPDATE tasks SET n = n + 1 WHERE id = {0}",
      "DELETE FROM tasks WHERE id = {0}",
      "INSERT INTO tasks SELECT {0}, 0, id FROM projects WHERE id = {1} ON CONFLICT DO NOTHING",
      "UPDATE remarks SET task_id = t.id FROM tasks t WHERE remarks.id = '{0}' AND t.id = {1}",
      "UPDATE remarks SET n = n + 1 WHERE id = '{0}'",
      "DELETE FROM remarks WHERE id = '{0}'",
      "INSERT INTO remarks SELECT {0}, 0, id FROM tasks WHERE id = {1} ON CONFLICT DO NOTHING",
  });
  const std::string_view statement = kStatements.at(random() % kStatements.size());
  const auto first_id = 3 + random() % 60;
  return fmt::format(fmt::runtime(statement), first_id, 3 + random() % 60) + ";";
}

}  // namespace

TEST_CASE("rows pass between tenants while replay filters changes by key", "[C3]") {
  const FollowedProjects fleet;
  // The first row is still in the batch when the keys are loaded, and leaves the tenant afterwards.
  fleet.write("INSERT INTO labels VALUES (100, 1)");
  fleet.write_other_tenant();
  fleet.write("UPDATE labels SET tenant_id = 2 WHERE id = 100");
  const Process follower = fleet.follow();
  fleet.require_replayed();

  std::mt19937 random(19);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  for (int round = 0; round < 12; ++round) {
    std::string statements;
    for (int i = 0; i < 80; ++i) {
      statements += make_random_project_write(random);
    }
    INFO("round " << round);
    fleet.write(statements);
    fleet.require_replayed();
  }
}

TEST_CASE("other tenants' changes reach no statement once their keys are filtered") {
  const FollowedProjects fleet;
  fleet["s1"].admin().run(
      fmt::format("ALTER DATABASE {} SET log_statement = 'all'", fleet["s1"].name()));
  fleet.write_other_tenant();
  const Process follower = fleet.follow();
  fleet.require_replayed();

  const auto write_rows = [&](int id, int tenant) {
    fleet.write(fmt::format(
        "INSERT INTO labels VALUES (-{0}, {1}); INSERT INTO projects VALUES ({0}, {1});"
        "INSERT INTO tasks VALUES ({0}, 0, {0}); INSERT INTO remarks VALUES ({0}, 0, {0});"
        "UPDATE labels SET n = 1 WHERE id = -{0}; UPDATE projects SET n = 1 WHERE id = {0};"
        "UPDATE tasks SET n = 1 WHERE id = {0}; UPDATE remarks SET n = 1 WHERE id = '{0}'",
        id, tenant));
  };
  write_rows(919191911, 1);
  write_rows(929292922, 2);
  fleet.require_replayed();

  const std::string log = fleet["s1"].server().log();
  CHECK(log.contains("919191911"));
  CHECK_FALSE(log.contains("929292922"));
}

}  // namespace pgreshard::test

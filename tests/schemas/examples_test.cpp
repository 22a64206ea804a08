#include "tests/schemas/trial.hpp"

namespace pgreshard::test {
namespace {

FleetPlan make_example_plan(const std::string& name) {
  return {.schema = read_file(get_source_path("examples/" + name + "/schema.sql")) +
                    read_file(get_source_path("examples/" + name + "/data.sql"))};
}

Outcome init_and_check(const Fleet& fleet, const std::string& tenant_table) {
  fleet.ok({"init", "--force", "--source", fleet["main"].url(), "--tenant-table", tenant_table,
            "--shard", "s1=" + fleet["s1"].url()});
  return fleet.ok({"check"});
}

}  // namespace

TEST_CASE("the Rails example moves from init onward with no edit") {
  const Fleet fleet(make_example_plan("rails"));
  const Outcome checked = init_and_check(fleet, "accounts");
  CHECK(checked.output_contains("Warnings: 0."));
  begin_move(fleet, "2");
  fleet["main"].app().run(R"(
    WITH task AS (INSERT INTO tasks (project_id, title) SELECT id, 'New' FROM projects RETURNING id)
    INSERT INTO comments (commentable_type, commentable_id, author_id, body)
    SELECT 'Task', id, 1, 'First' FROM task;
    UPDATE projects SET tasks_count = tasks_count + 1;
    DELETE FROM tasks WHERE title = 'Task 7')");

  const std::string projects = "(SELECT id FROM projects WHERE account_id = 2)";
  const std::string tasks = "(SELECT id FROM tasks WHERE project_id IN " + projects + ")";
  require_moves(
      fleet,
      {{"memberships", "account_id = 2"},
       {"projects", "account_id = 2"},
       {"labels", "account_id = 2"},
       {"tasks", "project_id IN " + projects},
       {"labels_tasks", "task_id IN " + tasks},
       {"comments", fmt::format("CASE commentable_type WHEN 'Task' THEN commentable_id IN "
                                "{} ELSE commentable_id IN {} END",
                                tasks, projects)}},
      "2");
  require_same_rows(fleet["main"], fleet["s1"],
                    {"accounts", "users", "plans", "schema_migrations"});
  CHECK(fleet["s1"].count("delayed_jobs") == 0);
  fleet["s1"].app().run("INSERT INTO tasks (project_id, title) SELECT id, 'Later' FROM projects");
  fleet.ok({"check"});
}

TEST_CASE("the UUID example moves from init onward with no edit") {
  const std::string tenant = "00000000-0000-4000-8000-000000000002";
  const Fleet fleet(make_example_plan("uuid"));
  CHECK(init_and_check(fleet, "metering.organizations").output_contains("Warnings: 0."));
  begin_move(fleet, tenant);
  const std::string sign_in = "SET app.organization = '" + tenant + "';";
  fleet["main"].app().run(sign_in + R"(
    UPDATE metering.readings SET taken_at = taken_at + '40 days', value = -value WHERE value < 3;
    UPDATE metering.devices SET state = 'retired' WHERE unit = 'm3')");

  const std::string owned = "organization_id = '" + tenant + "'";
  require_moves(
      fleet,
      {{"metering.organizations", "id = '" + tenant + "'"},
       {"metering.devices", owned},
       {"metering.readings", owned},
       {"metering.alerts", "device_id IN (SELECT id FROM metering.devices WHERE " + owned + ")"}},
      tenant);
  CHECK(fleet["s1"].app().number(sign_in + "SELECT count(*) FROM metering.readings") == 320);
  CHECK(fleet["s1"].app().number("SET app.organization = '00000000-0000-4000-8000-000000000001';"
                                 "SELECT count(*) FROM metering.readings") == 0);
  fleet.ok({"check"});
}

}  // namespace pgreshard::test

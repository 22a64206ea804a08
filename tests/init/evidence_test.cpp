#include "tests/init/scenario.hpp"

// What init concludes from statistics and rows, where the schema alone says nothing.
namespace pgreshard::test {
namespace {

// Rows of `orders` point at `icons`.
struct IconFleet : Fleet {
  IconFleet()
      : Fleet({.schema = R"(
          CREATE TABLE icons (id int PRIMARY KEY, name text) WITH (autovacuum_enabled = off);
          CREATE TABLE orders (id serial PRIMARY KEY, tenant_id int NOT NULL, icon int REFERENCES icons))"}) {
  }

  // Each of `steps` is one transaction.
  void run_steps(const std::vector<std::string>& steps) const {
    Client client = (*this)["main"].admin();
    for (const std::string& step : steps) {
      client.run(step);
      client.run("SELECT pg_stat_force_next_flush()");
    }
  }

  [[nodiscard]] std::string draft() const {
    return get_drafted(*this, "--tenant-column", "tenant_id");
  }
};

std::string insert_icons(int first, int last) {
  return fmt::format("INSERT INTO icons SELECT generate_series({}, {});", first, last);
}

// An order for each of the icons, alternately of the tenants 0 and 1.
std::string insert_orders(int first, int last, int tenant_shift = 0) {
  return fmt::format(
      "INSERT INTO orders (tenant_id, icon) SELECT (n + {}) % 2, n FROM generate_series({}, {}) n;",
      tenant_shift, first, last);
}

const std::string owned_icons = "\n  icons: {via: {table: orders, join: {id: icon}}}\n";
const std::string reference_icons = "\n  icons: reference\n";
const std::string undecided_icons = "\n  # icons: ";
const std::string reset_statistics = "SELECT pg_stat_reset()";

}  // namespace

using Catch::Contains;

TEST_CASE("a table that tenants' transactions write is owned, even after a statistics reset",
          "[G8]") {
  const IconFleet fleet;
  fleet.run_steps({insert_icons(1, 1) + insert_orders(1, 1),
                   insert_icons(2, 2) + insert_orders(2, 2), reset_statistics});
  CHECK_THAT(fleet.draft(), Contains(owned_icons));

  fleet.run_steps({insert_orders(1, 1, 1)});
  CHECK_THAT(fleet.draft(), Contains(undecided_icons));
}

TEST_CASE("write counters tell a written table from a seeded one", "[G8]") {
  const IconFleet fleet;
  fleet.run_steps({insert_icons(1, 30), insert_orders(1, 30)});
  CHECK_THAT(fleet.draft(), Contains(undecided_icons));

  SECTION("updates, and no shared row") {
    fleet.run_steps({"UPDATE icons SET name = 'edited'"});
    CHECK_THAT(fleet.draft(), Contains(owned_icons));
  }
  SECTION("no write while the application works") {
    fleet.run_steps(
        {reset_statistics, "INSERT INTO orders (tenant_id) SELECT generate_series(1, 2000)"});
    CHECK_THAT(fleet.draft(), Contains(reference_icons));
  }
  SECTION("no statistics") {
    fleet.run_steps({reset_statistics});
    CHECK_THAT(fleet.draft(), Contains(undecided_icons));
  }
  SECTION("shared rows") {
    fleet.run_steps({insert_orders(1, 30, 1)});
    CHECK_THAT(fleet.draft(), Contains(reference_icons));
    fleet.run_steps(
        {insert_icons(31, 200), reset_statistics, insert_icons(201, 230), "ANALYZE icons"});
    CHECK_THAT(fleet.draft(), Contains(undecided_icons));
  }
}

TEST_CASE("rows with no tenant get a nulls rule, or stay undecided", "[G7]") {
  const Fleet fleet({.schema = R"(
    CREATE TABLE roles (id serial PRIMARY KEY, tenant_id int);
    CREATE TABLE members (id serial PRIMARY KEY, tenant_id int, role int REFERENCES roles);
    CREATE TABLE audit_logs (id serial PRIMARY KEY, tenant_id int);
    CREATE TABLE templates (id serial PRIMARY KEY, tenant_id int);
    INSERT INTO roles VALUES (1, NULL);
    INSERT INTO members VALUES (1, 1, 1);
    INSERT INTO audit_logs VALUES (1, NULL);
    INSERT INTO templates VALUES (1, NULL))"});

  CHECK(fleet.json(make_init_arguments(fleet, "--tenant-column", "tenant_id")).at("undecided") ==
        nlohmann::json{"templates"});
  CHECK_THAT(read_draft(fleet),
             Contains("\n  roles: {column: tenant_id, nulls: reference}\n") &&
                 Contains("\n  audit_logs: {column: tenant_id, nulls: local}\n") &&
                 !Contains("members:"));
  fleet.expect_error(1, "null-tenants.undecided", {"check"});
  accept_suggestion(fleet, "templates:");
  fleet.ok({"check"});
}

TEST_CASE("a tenant table with a slug is reference, unless tenants write it") {
  const Fleet fleet({.schema = R"(
    CREATE TABLE accounts (id serial PRIMARY KEY, slug text UNIQUE, order_count int);
    CREATE TABLE users (id serial PRIMARY KEY, email text UNIQUE, last_account int REFERENCES accounts);
    CREATE TABLE orders (id serial PRIMARY KEY, account_id int NOT NULL REFERENCES accounts);
    INSERT INTO accounts (slug) SELECT generate_series(1, 30))"});
  const Arguments init = make_init_arguments(fleet, "--tenant-table", "accounts");
  CHECK(fleet.json(init).at("read_only") == nlohmann::json{"accounts", "users"});
  fleet.ok({"check"});

  fleet["main"].admin().run(
      "UPDATE accounts SET order_count = 1; SELECT pg_stat_force_next_flush()");
  const nlohmann::json report = fleet.json(init);
  CHECK(report.at("undecided") == nlohmann::json{"users", "accounts_slug_key"});
  CHECK(report.at("unique_per_shard").empty());
  fleet.expect_error(1, "unique-per-shard", {"check"});
}

}  // namespace pgreshard::test

#include "tests/routing/pgbouncer_scenario.hpp"

namespace pgreshard::test {
namespace {

constexpr const char* scram_settings = "auth_type = scram-sha-256\n";
constexpr const char* auth_user_line = R"("lookup" "lookup")";
constexpr const char* with_probe = "probe: user=app password=secret";

// Shards on which the application logs in with SCRAM, and `lookup` may run auth_query.
struct ScramFleet {
  Server home;
  Server destination;
  Fleet fleet{
      {.schema = make_ledger_schema(), .shards = {{"main", "", &home}, {"s1", "", &destination}}}};
  std::string verifier;

  ScramFleet() {
    for (const Server* server : {&home, &destination}) {
      server->admin().run(
          "ALTER ROLE app PASSWORD 'secret'; CREATE ROLE lookup LOGIN SUPERUSER PASSWORD 'lookup'");
      set_login_rules(*server, "");
    }
    verifier = home.admin().value("SELECT rolpassword FROM pg_authid WHERE rolname = 'app'");
    fleet.ok({"install"});
  }

  static void set_login_rules(const Server& server, const std::string& first_rules) {
    write_file(server.get_data_directory() / "pg_hba.conf",
               first_rules +
                   "\nhost all app,lookup all scram-sha-256\nhost all all all trust\n"
                   "host replication all all trust\n");
    const std::string read_load_time = "SELECT pg_conf_load_time()";
    const std::string load_time = server.admin().value(read_load_time);
    server.admin().run("SELECT pg_reload_conf()");
    REQUIRE(wait_until([&] { return server.admin().value(read_load_time) != load_time; }));
  }

  void copy_verifier() const {
    destination.admin().run("ALTER ROLE app PASSWORD " + literal(verifier));
  }

  void require_refusal(const Pooler& pooler, const std::string& keys, const std::string& code) {
    fleet.configure(format_pooled_config({pooler.entry(keys)}));
    fleet.expect_error(1, code, move_first());
    CHECK(pooler.count_in_log("PAUSE") == 0);
  }

  void require_cutover(const Pooler& pooler, const std::string& keys, Ledger& ledger) {
    fleet.configure(format_pooled_config({pooler.entry(keys)}));
    fleet.ok(move_first());
    ledger.wait_for_writes();
    ledger.require_intact(fleet["s1"]);
    CHECK(ledger.errors().empty());
  }
};

std::string format_scram_url(const Pooler& pooler, const std::string& alias) {
  return pooler.url(alias) + "?password=secret";
}

LedgerPlan plan_scram_ledger(const Pooler& pooler) {
  return {.isolations = {read_committed}, .url = format_scram_url(pooler, "tenant_1")};
}

}  // namespace

TEST_CASE("with auth_query, aliases inherit from `*`, and a failing login is refused", "[H4][H6]") {
  const std::string keys = GENERATE(as<std::string>(), "", with_probe);
  CAPTURE(keys);
  ScramFleet shards;
  Fleet& fleet = shards.fleet;
  const Pooler pooler({.settings = scram_settings + std::string("pool_mode = session"),
                       .databases = "* = " + format_address(fleet["main"]) +
                                    " auth_user=lookup pool_mode=transaction timezone='Asia/Tokyo'",
                       .users = auth_user_line});
  fleet.configure(format_pooled_config({pooler.entry()}));
  CHECK_FALSE(fleet.ok({"install"}).has_problem("router.shared-pools"));
  Ledger ledger(fleet, plan_scram_ledger(pooler));
  ledger.wait_for_writes();

  ScramFleet::set_login_rules(shards.destination, "host all lookup all reject");
  shards.require_refusal(pooler, keys, "router.login-failed");
  ScramFleet::set_login_rules(shards.destination, "host all app all reject");
  shards.require_refusal(pooler, keys, "router.scram-salt");
  shards.copy_verifier();
  shards.require_refusal(pooler, keys, "router.login-failed");
  ScramFleet::set_login_rules(shards.destination, "");
  shards.require_cutover(pooler, keys, ledger);

  CHECK(Client(format_scram_url(pooler, "tenant_1"))
            .rows("SELECT current_database(), current_setting('timezone')") ==
        Rows{{fleet["s1"].name(), "Asia/Tokyo"}});
  CHECK_THAT(read_file(pooler.file()),
             Catch::Contains("dbname='pgreshard.pool.s1'") && !Catch::Contains("secret"));
}

TEST_CASE("with a verifier in auth_file, another salt on the destination is refused", "[H4]") {
  ScramFleet shards;
  const Pooler pooler(
      {.settings = scram_settings, .users = fmt::format(R"("app" "{}")", shards.verifier)});
  shards.fleet.configure(format_pooled_config({pooler.entry()}));
  shards.fleet.ok({"repoint"});
  Ledger ledger(shards.fleet, plan_scram_ledger(pooler));
  ledger.wait_for_writes();

  shards.require_refusal(pooler, "", "router.scram-salt");
  shards.require_refusal(pooler, with_probe, "router.login-failed");
  shards.copy_verifier();
  shards.require_cutover(pooler, "", ledger);
}

TEST_CASE("with a plain-text password in auth_file, salts may differ, given a probe", "[H4]") {
  ScramFleet shards;
  const Pooler pooler({.settings = scram_settings, .users = R"("app" "secret")"});
  shards.fleet.configure(format_pooled_config({pooler.entry()}));
  shards.fleet.ok({"repoint"});
  Ledger ledger(shards.fleet, plan_scram_ledger(pooler));
  ledger.wait_for_writes();

  shards.require_refusal(pooler, "", "router.login-unproven");
  shards.require_cutover(pooler, with_probe, ledger);
}

TEST_CASE("aliases stay direct if auth_user cannot log in to the pooler itself", "[H6]") {
  ScramFleet shards;
  ScramFleet::set_login_rules(shards.home, "host all lookup all trust");
  const Pooler pooler(
      {.settings = scram_settings, .users = fmt::format(R"("lookup" "{}")", shards.verifier)});
  shards.fleet.configure(format_pooled_config({pooler.entry("options: auth_user=lookup")}));
  CHECK(shards.fleet.ok({"repoint"}).has_problem("router.shared-pools"));
  CHECK(Client(format_scram_url(pooler, "tenant_1")).value("SELECT current_user") == "app");
}

TEST_CASE("a `*` entry with a password needs `options`", "[H6]") {
  InstalledLedger fleet;
  const Pooler pooler(
      {.databases = "* = " + format_address(fleet["main"]) + " user=app password=secret"});
  fleet.configure(format_pooled_config({pooler.entry()}));
  fleet.expect_error(1, "router.unknown-options", {"install"});
  fleet.configure(format_pooled_config({pooler.entry("options: user=app")}));
  fleet.ok(move_first());
  CHECK(pooler.get_alias_database("tenant_1") == fleet["s1"].name());
  CHECK_THAT(read_file(pooler.file()), !Catch::Contains("secret"));
}

TEST_CASE("a `*` entry that cannot be read needs `options`", "[H6]") {
  InstalledLedger fleet;
  const Pooler pooler({.databases = "* = " + format_address(fleet["main"]) + " pool_size=3"});
  const auto draft = create_temp_directory() / "draft.ini";
  const auto publish = fmt::format("publish: [cp, {}, {}]", draft.string(), pooler.file().string());
  fleet.configure(format_pooled_config({pooler.entry(publish, draft)}));
  fleet.expect_error(1, "router.unknown-options", {"repoint"});
  fleet.configure(format_pooled_config({pooler.entry(publish + ", options: pool_size=3", draft)}));
  fleet.ok({"repoint"});
}

}  // namespace pgreshard::test

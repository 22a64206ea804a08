#include "tests/routing/pgbouncer_scenario.hpp"

namespace pgreshard::test {
namespace {

std::size_t count_aliases(const Pooler& pooler) {
  return std::ranges::count_if(pooler.console().column("SHOW DATABASES"),
                               [](const std::string& name) { return name.starts_with("tenant_"); });
}

void record_routes(const Fleet& fleet, const std::string& shard, int first, int last) {
  fleet["main"].run(
      fmt::format("INSERT INTO pgreshard.tenant_routes (tenant, shard, epoch, attempt) "
                  "SELECT n, '{}', 0, 0 FROM generate_series({}, {}) n",
                  shard, first, last));
}

}  // namespace

TEST_CASE("with 20,000 tenants, only those off home get an alias, up to a limit", "[H2]") {
  InstalledLedger fleet;
  record_routes(fleet, "main", 4, 20'000);
  const Pooler plain;
  fleet.configure(format_pooled_config({plain.entry()}));
  CHECK(fleet.expect_error(1, "router.too-many-aliases", {"install"}).output_contains("Ruby"));
  CHECK(plain.count_reloads() == 0);

  const Pooler pooler({.databases = "* = " + format_address(fleet["main"])});
  fleet.configure(format_pooled_config({pooler.entry()}));
  fleet.ok({"install"});
  CHECK(count_aliases(pooler) == 0);
  Ledger ledger(fleet, plan_pooled_ledger(pooler, 1));
  fleet.ok({"move", "1", "2", "--to", "s1"});
  CHECK(pooler.get_alias_database("tenant_2") == fleet["s1"].name());
  CHECK(pooler.get_alias_database("tenant_3") == fleet["main"].name());
  CHECK_THAT(read_file(pooler.file()), !Catch::Contains("tenant_3"));

  // An alias outlives a return to home for as long as it has clients.
  fleet.ok({"rollback", "1", "2"});
  fleet.ok({"repoint"});
  CHECK_THAT(read_file(pooler.file()), Catch::Contains("tenant_1") && !Catch::Contains("tenant_2"));
  ledger.wait_for_writes();

  record_routes(fleet, "s1", 20'001, 21'999);
  fleet.ok({"repoint"});
  fleet.expect_error(1, "router.too-many-aliases", {"move", "3", "--to", "s1"});
  CHECK(pooler.count_in_log("PAUSE 'tenant_3'") == 0);
  CHECK(fleet.owner("3") == "main");
  ledger.require_intact(fleet["main"]);
  CHECK(ledger.errors().empty());
}

TEST_CASE("tenants that cut over together cost one RELOAD", "[H2]") {
  const Pooler pooler;
  const Fleet fleet(
      {.schema = "CREATE TABLE t (id serial PRIMARY KEY, tenant_id int NOT NULL, parent int "
                 "REFERENCES t); INSERT INTO t VALUES (-1, 1, NULL), (-2, 2, -1), (-3, 3, -2), "
                 "(-4, 4, NULL)",
       .config = format_pooled_config({pooler.entry()}, "max_pause: 60s")});
  fleet.ok({"install"});
  const std::size_t reload_count = pooler.count_reloads();
  fleet.ok({"move", "1", "2", "3", "--to", "s1"});
  CHECK(pooler.count_reloads() == reload_count + 1);
  CHECK(pooler.get_alias_database("tenant_3") == fleet["s1"].name());
}

TEST_CASE("the aliases of a shard share its server connections, also those of 0.2.0", "[H3]") {
  constexpr int alias_count = 60;
  const auto socket_directory = GENERATE(as<std::string>(), "", "@pgreshard-test");
  InstalledLedger fleet;
  record_routes(fleet, "main", 4, alias_count);
  const Pooler pooler({.settings = "unix_socket_dir = " + socket_directory});
  write_file(pooler.file(), "[databases]\ntenant_1 = " + format_address(fleet["main"]) + "\n");
  pooler.console().run("RELOAD");
  Client connected(pooler.url("tenant_1"));
  connected.run("SELECT");

  fleet.configure(format_pooled_config({pooler.entry()}));
  fleet.ok({"install"});
  std::set<std::string> backends{connected.value("SELECT pg_backend_pid()")};
  for (int tenant = 1; tenant <= alias_count; ++tenant) {
    backends.insert(
        Client(pooler.url(fmt::format("tenant_{}", tenant))).value("SELECT pg_backend_pid()"));
  }
  CHECK(backends.size() <= 2);
  fleet.ok({"verify"});
}

TEST_CASE("aliases stay direct if shared pools would not serve their clients", "[H3]") {
  const bool has_user_limit = GENERATE(true, false);
  InstalledLedger fleet;
  const Pooler pooler({.settings = has_user_limit ? "[users]\napp = max_user_connections=1"
                                                  : "unix_socket_dir = ."});
  // As under socket activation, nothing listens in unix_socket_dir.
  REQUIRE(std::filesystem::remove(pooler.file().parent_path() /
                                  fmt::format(".s.PGSQL.{}", pooler.port())) != has_user_limit);
  fleet.configure(format_pooled_config({pooler.entry()}));
  REQUIRE(fleet.ok({"install"}).has_problem("router.shared-pools"));
  CHECK(pooler.get_alias_database("tenant_1") == fleet["main"].name());
}

TEST_CASE("with a `*` entry, no tenant takes over the alias of a tenant on home", "[H2]") {
  Fleet fleet({.schema = "CREATE TABLE t (tenant_id text PRIMARY KEY);"
                         "INSERT INTO t VALUES ('a é'), ('a é_ro'), ('b')"});
  const Pooler pooler({.databases = "* = " + format_address(fleet["main"])});
  fleet.configure(format_pooled_config({pooler.entry(with_read_alias)}));
  fleet.ok({"install"});
  for (const char* tenant : {"a é", "a é_ro"}) {
    fleet.expect_error(1, "router.invalid-alias", {"move", tenant, "--to", "s1"});
    CHECK(pooler.get_alias_database("tenant_a.20.c3.a9_ro") == fleet["main"].name());
    fleet.ok({"abort", tenant});
  }
  fleet.ok({"move", "b", "--to", "s1"});
  CHECK(pooler.get_alias_database("tenant_b_ro") == fleet["s1"].name());
}

TEST_CASE("the destination's backends are open before the pause, and serve after it", "[H3]") {
  const Pooler pooler;
  const PooledLedger fleet({pooler.entry()}, "max_pause: 60s");
  std::list<Client> clients;
  const auto read_backends = [&] {
    std::set<std::string> backends;
    for (Client& client : clients) backends.insert(client.value("BEGIN; SELECT pg_backend_pid()"));
    for (Client& client : clients) client.run("COMMIT");
    return backends;
  };
  for (int index = 0; index < 4; ++index) clients.emplace_back(pooler.url("tenant_1"));
  REQUIRE(read_backends().size() == 4);

  Process move = fleet.freeze_at("cutover-prepared", move_first());
  const std::set<std::string> prepared(
      std::from_range,
      fleet["s1"].admin().column("SELECT pid FROM pg_stat_activity WHERE "
                                 "usename = 'app' AND datname = current_database()"));
  move.thaw();
  require_exit(move, 0);
  CHECK(std::ranges::includes(prepared, read_backends()));
}

TEST_CASE("an alias never leads to a standby that a shard's URL lists", "[H5]") {
  Server primary;
  const Fleet fleet({.schema = make_ledger_schema(), .shards = {{"main"}, {"s1", "", &primary}}});
  fleet.ok({"install"});
  const auto standby = primary.standby();
  const Pooler pooler;
  const auto configure = [&](const std::string& keys) {
    write_file(fleet.directory() / "pgreshard.yaml",
               fmt::format("shards:\n  main: {{url: \"{}\"}}\n"
                           "  s1: {{url: \"host=127.0.0.1,127.0.0.1 port={},{} dbname={} user={} "
                           "target_session_attrs=read-write\", {}}}\n{}",
                           fleet["main"].url(), standby->port(), primary.port(), fleet["s1"].name(),
                           owner_role, keys, format_pooled_config({pooler.entry()})));
  };
  configure("");
  fleet.expect_error(1, "router.several-hosts", {"install"});

  configure(fmt::format("pooler_target: host=127.0.0.1 port={}", standby->port()));
  fleet.expect_error(1, "router.wrong-target", move_first());
  CHECK(pooler.count_in_log("PAUSE") == 0);

  configure(fmt::format("pooler_target: host=127.0.0.1 port={}", primary.port()));
  fleet.ok(move_first());
  Client(pooler.url("tenant_1")).run(insert_entry("on the primary"));
  CHECK(fleet["s1"].count("entries", "token = 'on the primary'") == 1);
}

TEST_CASE("every process on a shared port is repointed, or the cutover is refused", "[H7]") {
  const auto format_settings = [](const std::string& name) {
    return fmt::format("so_reuseport = 1\nunix_socket_dir = @pgreshard-test-{}\n", name);
  };
  const Pooler first({.settings = format_settings("first")});
  const Pooler second(
      {.settings = format_settings("second") + fmt::format("listen_port = {}", first.port())});
  const auto format_entry = [&](const std::string& name, const Pooler& pooler) {
    return fmt::format(
        R"({{admin: "host=@pgreshard-test-{} port={} dbname=pgbouncer user=operator", file: {}}})",
        name, first.port(), pooler.file().string());
  };
  InstalledLedger fleet;
  for (const std::string& entry : {first.entry(), format_entry("first", first)}) {
    fleet.configure(format_pooled_config({entry}));
    fleet.expect_error(1, "router.unlisted-process", {"install"});
  }
  fleet.expect_error(1, "router.unlisted-process", move_first());
  CHECK(fleet.owner() == "main");

  fleet.configure(
      format_pooled_config({format_entry("first", first), format_entry("second", second)}));
  fleet.ok(move_first());
  for (int sample = 0; sample < 20; ++sample) {
    CHECK(first.get_alias_database("tenant_1") == fleet["s1"].name());
  }
}

TEST_CASE("a PgBouncer whose RELOAD closes all server connections is refused", "[H8]") {
  InstalledLedger fleet;
  const Pooler pooler({.settings = "server_tls_sslmode = prefer",
                       .databases = "other = " + format_address(fleet["main"])});
  Client bystander(pooler.url("other"));
  const std::string backend = bystander.value("SELECT pg_backend_pid()");
  const std::string version = pooler.console().value("SHOW VERSION");
  const bool is_affected = std::stoi(version.substr(version.find('.') + 1)) < 24;

  fleet.configure(format_pooled_config({pooler.entry()}));
  const Outcome outcome = fleet.run(move_first({"--json"}));
  INFO(outcome);
  CHECK(outcome.code == (is_affected ? 1 : 0));
  CHECK(outcome.get_error_codes().contains("router.reload-reconnects") == is_affected);
  CHECK(bystander.value("SELECT pg_backend_pid()") == backend);

  fleet.configure(format_pooled_config({pooler.entry("allow_reconnects: true")}));
  fleet.ok(move_first());
  CHECK(pooler.get_alias_database("tenant_1") == fleet["s1"].name());
}

TEST_CASE("no pause waits for a publish command, or for another cutover", "[H10]") {
  const Pooler pooler;
  const auto directory = create_temp_directory();
  const std::string publish =
      write_script(directory / "publish",
                   fmt::format("cd {}\necho >> calls\nwhile [ -e blocked ]; do sleep 0.02; done\n"
                               "{} -XAt -c 'SHOW DATABASES' 'host=127.0.0.1 port={} user=operator "
                               "dbname=pgbouncer' | grep '|1|0$' >> paused || true\n"
                               "cp \"$PGRESHARD_FILE\" {}\n",
                               directory.string(), get_postgres_program("psql"), pooler.port(),
                               pooler.file().string()));
  const PooledLedger fleet({pooler.entry("publish: [" + publish + "]", directory / "draft.ini")},
                           "max_pause: 60s");
  Ledger first_ledger(fleet, plan_pooled_ledger(pooler, 1));
  Ledger second_ledger(fleet, plan_pooled_ledger(pooler, 2));

  write_file(directory / "blocked", "");
  write_file(directory / "calls", "");
  Process first = fleet.start(move_first());
  REQUIRE(wait_until([&] { return !read_file(directory / "calls").empty(); }));
  Process second = fleet.start({"move", "2", "--to", "s1"});
  REQUIRE(wait_until([&] {
    return fleet["main"].count("pg_stat_activity",
                               "wait_event = 'advisory' AND query ~ 'pgreshard routers' AND "
                               "datname = current_database()") > 0;
  }));
  CHECK(pooler.count_in_log("PAUSE") == 0);
  first_ledger.wait_for_writes();
  second_ledger.wait_for_writes();

  std::filesystem::remove(directory / "blocked");
  require_exit(first, 0);
  require_exit(second, 0);
  CHECK(read_file(directory / "paused").empty());
  CHECK(pooler.get_alias_database("tenant_1") == fleet["s1"].name());
  CHECK(pooler.get_alias_database("tenant_2") == fleet["s1"].name());
  CHECK(first_ledger.errors().empty());
  CHECK(second_ledger.errors().empty());
}

TEST_CASE("a published route is withdrawn if its cutover does not commit", "[H10][E7]") {
  const Pooler pooler;
  const auto draft = create_temp_directory() / "draft.ini";
  const PooledLedger fleet({pooler.entry(
      fmt::format("publish: [cp, {}, {}]", draft.string(), pooler.file().string()), draft)});
  const std::string original = read_file(pooler.file());
  Process move = fleet.freeze_at("cutover-paused", move_first());
  REQUIRE(read_file(pooler.file()) != original);
  move.kill();
  CHECK(wait_until([&] { return read_file(pooler.file()) == original; }));
  CHECK(pooler.get_alias_database("tenant_1") == fleet["main"].name());
}

TEST_CASE("options that PgBouncer rejects do not stay in the alias file") {
  Pooler pooler;
  PooledLedger fleet({pooler.entry()});
  fleet.configure(format_pooled_config({pooler.entry("options: pool_sise=5")}));
  fleet.expect_error(1, "router.wrong-alias", {"repoint"});
  pooler.stop();
  pooler.start();
  CHECK(pooler.get_alias_database("tenant_1") == fleet["main"].name());
}

}  // namespace pgreshard::test

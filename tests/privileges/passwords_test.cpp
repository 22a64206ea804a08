#include <boost/algorithm/string/replace.hpp>

#include "tests/support/harness.hpp"

namespace pgreshard::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* secret = "hunter2-sesame";

// From now on pgreshard's role gets in only over TLS, with its password.
void require_tls_and_scram(Server& server) {
  run_checked({.command = {"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                           "ec_paramgen_curve:prime256v1", "-nodes", "-subj", "/CN=127.0.0.1",
                           "-keyout", "server.key", "-out", "server.crt"},
               .directory = server.get_data_directory(),
               .unprivileged = true});
  server.admin().run(fmt::format("ALTER ROLE reshard PASSWORD '{}'", secret));
  write_file(server.get_data_directory() / "pg_hba.conf",
             "hostssl all reshard 127.0.0.1/32 scram-sha-256\n"
             "host all postgres,app 127.0.0.1/32 trust\n");
  server.restart("ssl = on\nlog_statement = all");
}

// A program that notes its arguments, which any user could see, and then becomes the real one.
void add_spy(const fs::path& directory, const std::string& program) {
  write_file(directory / program,
             fmt::format("#!/bin/sh\necho \"$@\" >>{}.seen\nexec '{}' \"$@\"\n", program,
                         get_postgres_program(program)));
  fs::permissions(directory / program, fs::perms::owner_all);
}

}  // namespace

TEST_CASE("a move works over TLS with SCRAM, and the password gets nowhere") {
  Server server;
  const Fleet fleet(
      {.schema = make_ledger_schema(),
       .config = "tenant: {column: tenant_id}\n"
                 "hooks: {after_cutover: [sh, -c, 'env >hook.seen']}\n",
       .shards = {{.name = "main", .server = &server}, {.name = "s1", .server = &server}}});
  require_tls_and_scram(server);
  const auto url = [&](const std::string& shard, const std::string& password = secret) {
    return fmt::format("{}?sslmode=verify-ca&channel_binding=require&sslrootcert={}",
                       fleet[shard].url("reshard:" + password),
                       (server.get_data_directory() / "server.crt").string());
  };
  // One password is in the file, and one in the environment.
  const fs::path config = create_temp_directory() / "pgreshard.yaml";
  std::string text = read_file(fleet.directory() / "pgreshard.yaml");
  boost::replace_first(text, fleet["main"].url(), url("main"));
  boost::replace_first(text, fmt::format("url: \"{}\"", fleet["s1"].url()), "url_env: SECOND");
  write_file(config, text);
  add_spy(config.parent_path(), "pg_dump");
  add_spy(config.parent_path(), "pg_restore");
  Environment environment{
      {"PGRESHARD_CONFIG", config},
      {"SECOND", url("s1")},
      {"PATH", fmt::format("{}:{}", config.parent_path().string(), std::getenv("PATH"))}};
  const auto run = [&](int code, const Arguments& arguments) {
    const Outcome outcome = fleet.run(arguments, environment);
    REQUIRE(outcome.code == code);
    CHECK_FALSE(outcome.output_contains(secret));
  };

  run(0, {"install", "--dry-run"});
  run(0, {"install"});
  Ledger ledger(fleet);
  for (const Arguments& arguments : std::vector<Arguments>{{"check"},
                                                           {"move", "1", "--to", "s1"},
                                                           {"verify", "--json"},
                                                           {"status", "--json"},
                                                           {"rollback", "1"},
                                                           {"cleanup", "--now"}}) {
    run(0, arguments);
  }
  ledger.require_intact(fleet["main"]);
  environment["SECOND"] = url("s1", fmt::format("{}-wrong", secret));
  run(1, {"verify"});
  environment["SECOND"] = url("s1", fmt::format("{}%zz", secret));
  run(2, {"verify"});

  std::string traces = server.log() + read_file(fleet.directory() / "hook.seen") +
                       read_file(fleet.directory() / "pg_dump.seen") + dump(fleet["main"]) +
                       dump(fleet["s1"]);
  for (const auto& file : fs::directory_iterator(fleet.directory())) traces += read_file(file);
  CHECK(traces.contains("PGRESHARD_TENANT=1"));
  CHECK_FALSE(traces.contains(secret));
}

}  // namespace pgreshard::test

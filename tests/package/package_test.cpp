#include "tests/support/harness.hpp"

namespace pgreshard::test {

TEST_CASE("the Debian package moves a tenant away from the checkout") {
  const auto directory = create_temp_directory();
  const auto shell = [&](const std::string& script) {
    return run_checked({.command = {"bash", "-ec", script},
                        .environment = {{"BUILD", get_build_directory().string()}},
                        .directory = directory});
  };
  shell(R"(cpack -G DEB --config "$BUILD/CPackConfig.cmake" -B .
           dpkg-deb --extract pgreshard_*.deb root)");

  const Outcome depends = shell("dpkg-deb --field pgreshard_*.deb Depends");
  for (const char* package : {"libc6", "libpq5", "libpqxx", "postgresql-client"}) {
    CHECK_THAT(depends.out, Catch::Contains(package));
  }
  for (const char* file : {"man/man1/pgreshard.1.gz", "bash-completion/completions/pgreshard",
                           "doc/pgreshard/docs/tutorial.md", "doc/pgreshard/packaging/alerts.yaml",
                           "doc/pgreshard/examples/schedulers/crontab",
                           "../lib/systemd/system/pgreshard-verify.timer"}) {
    CHECK(std::filesystem::file_size(directory / "root/usr/share" / file) > 0);
  }

  CHECK_THAT(shell("ldd root/usr/bin/pgreshard").out,
             Catch::Contains("root/usr/bin/../lib/pgreshard/libstdc++.so.6"));

  // systemd looks for the program where it will be installed.
  CHECK(shell(R"(cp -r root/usr/lib/systemd/system units
                 sed -i "s|^ExecStart=|&$PWD/root/usr/bin/|" units/*.service
                 systemd-analyze verify --man=no units/* 2>&1)")
            .out == "");

  const Fleet fleet({.schema = make_ledger_schema()});
  shell(fmt::format(R"(export PGRESHARD_CONFIG={}/pgreshard.yaml
                       root/usr/bin/pgreshard install
                       root/usr/bin/pgreshard move 1 --to s1)",
                    fleet.directory().string()));
  require_same_rows(fleet["main"], fleet["s1"], ledger_tables, "tenant_id = 1");
  CHECK(fleet["main"].app().sqlstate("DELETE FROM drafts WHERE tenant_id = 1") == "RS001");
}

}  // namespace pgreshard::test

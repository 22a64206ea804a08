#include "tests/schema_changes/shop.hpp"

namespace pgreshard::test {

TEST_CASE("a host whose file differs uses the published rules until install publishes the file") {
  InstalledFleet fleet(make_shop_plan());
  fleet.configure(
      "tenant: {column: tenant_id}\ntables: {prices: reference, jobs: local, events: local}");

  CHECK(fleet.ok({"move", "1", "--to", "s1"}).has_event("rules.file-differs"));
  require_same_rows(fleet["main"], fleet["s1"], {"orders", "events"}, "tenant_id = 1");

  fleet.ok({"check"});
  fleet.ok({"install"});
  CHECK_FALSE(fleet.ok({"move", "2", "--to", "s1"}).has_event("rules.file-differs"));
  CHECK(fleet["s1"].count("events", "tenant_id = 2") == 0);
}

TEST_CASE("a running worker and an older file learn of a new shard, but not of its password") {
  Fleet fleet(make_shop_plan());
  fleet.ok({"install"});
  const std::filesystem::path path = fleet.directory() / "pgreshard.yaml";
  const std::string older_file = read_file(path);
  Process worker = fleet.start_worker();

  const Database added(Server::shared(1));
  std::string newer_file = older_file;
  newer_file.insert(newer_file.find("tenant:"), "  s2: {url_env: S2_URL}\n");
  write_file(path, newer_file);
  const std::string url = added.url();
  const std::string separator = url.starts_with("postgres") ? url.contains('?') ? "&" : "?" : " ";
  REQUIRE(fleet.run({"install"}, {{"S2_URL", url + separator + "password=sesame"}}).code == 0);
  write_file(path, older_file);
  CHECK_FALSE(dump(fleet["main"]).contains("sesame"));

  fleet["main"].run("INSERT INTO prices VALUES (2, 200)");
  REQUIRE(wait_until([&] { return added.count("prices") == 2; }));
  fleet.ok({"move", "1", "--to", "s2"});
  require_same_rows(fleet["main"], added, {"orders", "events"}, "tenant_id = 1");
  CHECK(worker.interrupt().has_event("rules.reloaded"));
}

TEST_CASE("a shard that is uninstalled is no longer published") {
  Fleet fleet(make_shop_plan());
  fleet.ok({"install"});
  write_file(fleet.directory() / "pgreshard.yaml",
             fmt::format("shards: {{main: {{url: '{}'}}}}\n{}", fleet["main"].url(), kShopRules));
  CHECK(fleet.ok({"shards"}).output_contains("s1"));
  fleet.ok({"uninstall", "--shard", "s1", "--drop-fences"});
  fleet.expect_error(2, "usage", {"place", "3", "--to", "s1"});
}

TEST_CASE("an older file cannot unpublish a shard that a live move names") {
  const Fleet fleet(make_shop_plan());
  fleet.ok({"install"});
  fleet.ok({"move", "1", "--to", "s1", "--until", "replay"});
  write_file(fleet.directory() / "pgreshard.yaml",
             fmt::format("shards: {{main: {{url: '{}'}}}}\n{}", fleet["main"].url(), kShopRules));
  fleet.expect_error(1, "directory.unlisted-shard", {"install"});
  fleet.ok({"abort", "1"});
  fleet.ok({"install"});
}

}  // namespace pgreshard::test

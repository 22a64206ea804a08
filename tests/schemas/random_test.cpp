#include <cstdlib>

#include "tests/schemas/random_application.hpp"
#include "tests/support/harness.hpp"

// Every write also goes to a twin, which pgreshard never sees. In the end the shards together must
// equal the twin. PGRESHARD_TEST_SEEDS=FIRST-LAST tries other seeds.
namespace pgreshard::test {
namespace {

std::vector<unsigned> get_application_seeds() {
  const char* chosen = std::getenv("PGRESHARD_TEST_SEEDS");
  const std::string range = chosen == nullptr ? "1-4" : chosen;
  std::vector<unsigned> seeds;
  for (auto seed = std::stoul(range); seed <= std::stoul(range.substr(range.find('-') + 1));
       ++seed) {
    seeds.push_back(static_cast<unsigned>(seed));
  }
  return seeds;
}

class TwinnedLoad {
 public:
  TwinnedLoad(RandomApplication& application, const Fleet& fleet, const Database& twin)
      : application_(application),
        twin_(twin.owner()),
        main_(fleet["main"].app()),
        other_(fleet["s1"].app()) {}

  void populate() {
    for (std::size_t table = 0; table < application_.tables(); ++table) {
      for (int row = 0; row < 60; ++row) {
        const int tenant = 1 + row % RandomApplication::tenants;
        write(tenant, application_.insert(twin_, table, tenant));
      }
    }
  }

  /// Writes while the command runs, and a little longer.
  void alongside(Process command, bool on_one_shard) {
    const auto write_next = [&](int written) {
      if (written % 25 == 0) write_user();
      const int tenant = written % 2 == 0 ? 1 : 2 + written / 2 % 2;
      write(tenant, application_.generate_write(twin_, tenant, on_one_shard));
    };
    for (int written = 0; written < 3000 && command.running(); ++written) write_next(written);
    const Outcome outcome = command.wait();
    INFO(outcome);
    REQUIRE(outcome.code == 0);
    for (int written = 0; written < 60; ++written) write_next(written);
  }

  void write_some(unsigned count) {
    for (unsigned i = 0; i < count; ++i) write(1, application_.generate_write(twin_, 1, true));
  }

  [[nodiscard]] bool redirected() const { return redirected_; }

 private:
  // Waits for the shard, so that the next statement finds the rows there that the twin has.
  void write_user() {
    const std::string sql = application_.generate_user_write(twin_);
    std::string state;
    REQUIRE(wait_until([&] { return (state = main_.sqlstate(sql)) != "RS002"; }));
    if (!state.empty()) FAIL(sql << " failed with " << state);
    twin_.run(sql);
    REQUIRE(other_.value(fmt::format("SELECT pgreshard.wait_for_reference('{}', '1 min')",
                                     main_.value("SELECT pg_current_wal_lsn()"))) == "t");
  }

  void write(int tenant, const std::string& sql) {
    if (sql.empty()) return;
    std::string state;
    const bool settled = wait_until([&] {
      state = (tenant == 1 && redirected_ ? other_ : main_).sqlstate(sql);
      redirected_ = redirected_ || state == "RS001";
      return tenant != 1 || (state != "RS001" && state != "RS002");
    });
    if (!settled || !state.empty())
      FAIL(sql << " of tenant " << tenant << " failed with " << state);
    twin_.run(sql);
  }

  RandomApplication& application_;
  Client twin_;
  Client main_;
  Client other_;
  bool redirected_ = false;
};

}  // namespace

TEST_CASE("random schemas move under random writes") {
  const unsigned seed = GENERATE(from_range(get_application_seeds()));
  RandomApplication application(seed);
  INFO("seed " << seed << "\n" << application.schema() << application.config());
  const Fleet fleet({.schema = application.schema(), .config = application.config()});
  const Database twin;
  twin.run(application.schema());
  TwinnedLoad load(application, fleet, twin);
  load.populate();
  fleet.ok({"install"});
  Process worker = fleet.start_worker();

  const std::string tenant = application.tenant(1);
  const Arguments until_replay{"move", tenant, "--to", "s1", "--until", "replay"};
  Process frozen = fleet.freeze_at("backfill-chunk", until_replay, 1 + static_cast<int>(seed % 4));
  load.write_some(50);
  frozen.kill();
  load.write_some(50);
  load.alongside(fleet.start(until_replay), true);
  load.alongside(fleet.start({"move", tenant, "--to", "s1"}), false);
  fleet.ok({"cleanup", tenant, "--now"});

  CHECK(load.redirected());
  for (std::size_t table = 0; table < application.tables(); ++table) {
    const std::string name = RandomApplication::name(table);
    const std::string owned = application.owned_by(table, 1);
    INFO(name);
    std::vector<std::string> everywhere = read_table_contents(fleet["main"], name);
    for (const std::string& row : read_table_contents(fleet["s1"], name)) everywhere.push_back(row);
    std::ranges::sort(everywhere);
    require_same(read_table_contents(twin, name), everywhere);

    CHECK(read_table_contents(twin, name, owned) == read_table_contents(fleet["s1"], name, owned));
  }
  require_same_rows(twin, fleet["s1"], {"users"});
  CHECK(worker.interrupt().code == 0);
  CHECK(fleet.find_leaked_objects() == "");
}

}  // namespace pgreshard::test

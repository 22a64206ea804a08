#include <atomic>
#include <thread>

#include "tests/waves/scenario.hpp"

namespace pgreshard::test {
namespace {

// Samples the number of pgreshard's connections to a server until it is destroyed.
class ConnectionSampler {
 public:
  explicit ConnectionSampler(const Server& server)
      : thread_([this, client = server.admin()](const std::stop_token& stop) mutable {
          while (!stop.stop_requested()) {
            // A backend that has closed its socket is listed until its process has exited, so a
            // backend counts only if two consecutive samples list it.
            client.run(fmt::format(
                "SELECT set_config('test.pids', coalesce(array_agg(pid), '{{}}')::text, false), "
                "pg_sleep(0.02) FROM pg_stat_activity WHERE usename = '{}' "
                "AND backend_type IN ('client backend', 'walsender')",
                owner_role));
            peak_ =
                std::max(peak_.load(),
                         client.number("SELECT count(*) FROM pg_stat_activity "
                                       "WHERE pid = ANY (current_setting('test.pids')::int[])"));
            ++sample_count_;
          }
        }) {}

  [[nodiscard]] std::int64_t get_peak() const { return peak_; }
  [[nodiscard]] int get_sample_count() const { return sample_count_; }

 private:
  std::atomic<std::int64_t> peak_ = 0;
  std::atomic<int> sample_count_ = 0;
  std::jthread thread_;
};

constexpr int kDestinationCount = 16;
constexpr int kDefaultLimit = 20;

// Home has max_connections = 100, of which the application uses 50. Tenant N is planned for sN.
struct SeventeenShardFleet {
  static std::vector<ShardPlan> plan_shards(Server& home) {
    std::vector<ShardPlan> shards{{"main", "", &home, "max_moves: 16"}};
    for (int index = 1; index <= kDestinationCount; ++index) {
      shards.push_back({fmt::format("s{}", index), "", &Server::shared(index % 2)});
    }
    return shards;
  }

  SeventeenShardFleet() {
    std::string moves;
    for (int index = 1; index <= kDestinationCount; ++index) {
      moves += fmt::format("{{from: main, to: s{0}, tenants: [{0}]}}, ", index);
    }
    fleet.write_plan(moves);
    while (application.size() < 50) {
      application.emplace_back(home.url("postgres", app_role));
    }
  }

  Server home{"max_connections = 100"};
  PlannedFleet fleet{
      FleetPlan{make_ledger_schema(kDestinationCount, 100) +
                    ";CREATE TABLE plans (id int PRIMARY KEY); INSERT INTO plans VALUES (1)",
                "tenant: {column: tenant_id}\ntables: {plans: reference}\n", plan_shards(home)}};
  std::vector<Client> application;
};

// One move from main fits this limit, and two do not.
PlannedFleet make_one_move_fleet() {
  return {3, "move: {lanes: 4}", {{"main", "", nullptr, "max_connections: 14"}, {"s1"}}};
}

Process start_follower(const PlannedFleet& fleet) {
  Process follower = fleet.start({"move", "1", "--to", "s1", "--until", "verify", "--follow"});
  REQUIRE(wait_until([&] {
    return fleet["main"].count("pgreshard.move_tenants", "stage = goal AND complete") == 1;
  }));
  return follower;
}

}  // namespace

TEST_CASE("16 moves stay within a fifth of home's connections", "[F8]") {
  const bool has_worker = GENERATE(false, true);
  CAPTURE(has_worker);
  const SeventeenShardFleet scenario;
  const PlannedFleet& fleet = scenario.fleet;
  const ConnectionSampler sampler(scenario.home);
  std::optional<Process> worker;
  if (has_worker) {
    worker.emplace(fleet.start({"worker"}));
    REQUIRE(wait_until([&] { return worker->err().contains("is up"); }));
  }

  Process apply = fleet.start(apply_plan_file);
  for (int tenant = 1; tenant <= kDestinationCount; ++tenant) {
    REQUIRE(wait_until([&] {
      return !apply.running() ||
             fleet["main"].admin().number(
                 "SELECT count(*) FROM pgreshard.move_tenants WHERE stage = 'hold'") >= tenant;
    }));
  }
  require_success(apply);

  CHECK(sampler.get_peak() <= kDefaultLimit);
  for (int tenant = 1; tenant <= kDestinationCount; ++tenant) {
    const std::string shard = fmt::format("s{}", tenant);
    CHECK(fleet.owner(tenant) == shard);
    require_same_rows(fleet["main"], fleet[shard], {"entries"},
                      fmt::format("tenant_id = {}", tenant));
  }
}

TEST_CASE("an idle worker does not connect to home once for each shard", "[F8]") {
  const SeventeenShardFleet scenario;
  const PlannedFleet& fleet = scenario.fleet;
  fleet["main"].admin().run("INSERT INTO plans VALUES (2)");
  const ConnectionSampler sampler(scenario.home);

  const Process worker = fleet.start({"worker"});
  for (int index = 1; index <= kDestinationCount; ++index) {
    REQUIRE(wait_until([&] {
      return fleet[fmt::format("s{}", index)].admin().number("SELECT max(id) FROM plans") == 2;
    }));
  }

  CHECK(sampler.get_sample_count() > 0);
  CHECK(sampler.get_peak() <= 8);
}

TEST_CASE("a move queues for connections until their process ends", "[F8]") {
  const PlannedFleet fleet = make_one_move_fleet();
  const Arguments command = GENERATE(Arguments{"move", "2", "--to", "s1"}, apply_plan_file);
  fleet.write_plan("{from: main, to: s1, tenants: [2]}");
  std::optional<Process> first = fleet.freeze_at("backfill-chunk", {"move", "1", "--to", "s1"});

  Process second = fleet.start(command);
  fleet.wait_for_reason("max_connections = 14");
  CHECK(fleet.list_tenants_on("s1", "entries WHERE tenant_id = 2") == "");
  first.reset();

  require_success(second);
  CHECK(fleet.owner(2) == "s1");
}

TEST_CASE("a follower that has all the connections blocks no other command", "[F8]") {
  const PlannedFleet fleet = make_one_move_fleet();
  const Process follower = start_follower(fleet);

  fleet.ok({"verify", "1"});
  fleet.ok({"move", "2", "--to", "s1"});
  const bool cuts_over = GENERATE(true, false);
  fleet.ok({cuts_over ? "cutover" : "abort", "1"});

  CHECK(fleet.owner(1) == (cuts_over ? "s1" : "main"));
  CHECK(fleet.owner(2) == "s1");
}

TEST_CASE("reverse replication yields its connections to a rollback and a cleanup", "[F8]") {
  const PlannedFleet fleet = make_one_move_fleet();
  fleet.ok({"move", "1", "--to", "s1"});
  const Process worker = fleet.start({"worker"});
  REQUIRE(wait_until([&] { return fleet.run({"status"}).output_contains("in one pause"); }));

  fleet.ok({"move", "2", "--to", "s1"});
  fleet.ok({"rollback", "2"});
  fleet.ok({"cleanup", "1", "--now"});

  CHECK(fleet.owner(2) == "main");
  CHECK(fleet.list_tenants_on("main") == "2,3");
}

TEST_CASE("a max_connections that no move fits is a permanent error", "[F8]") {
  const PlannedFleet fleet(3, "", {{"main", "", nullptr, "max_connections: 8"}, {"s1"}});

  fleet.expect_error(1, "connections.limit-too-low", {"move", "1", "--to", "s1"});

  CHECK(fleet["main"].count("pgreshard.moves") == 0);
}

}  // namespace pgreshard::test

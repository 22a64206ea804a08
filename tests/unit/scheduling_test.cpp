#include <rapidcheck.h>
#include <rapidcheck/catch.h>

#include <catch2/catch.hpp>
#include <ranges>

#include "core/util/bisect.hpp"
#include "core/util/rate_limiter.hpp"
#include "operations/scheduler/scheduling_policy.hpp"
#include "planner/placement/plan_file.hpp"
#include "tests/support/files.hpp"

namespace pgreshard {

TEST_CASE("a plan's file") {
  const std::string path = test::create_temp_directory() / "plan.yaml";
  rc::prop("gives back tenants of any spelling", [&](std::string name) {
    std::erase(name, '\0');
    const Plan plan{"fleet", Epoch{7}, {{"a: b", "null", {{"#" + name}, {name + "x"}}}}};
    RC_PRE(plan.waves[0].tenants[0] != plan.waves[0].tenants[1]);
    test::write_file(path, format_plan(plan, "one\ntwo", {{{"#" + name}, 1e6}}));
    RC_ASSERT(plan == read_plan(path, {"a: b", "null"}, [](const std::vector<std::string>& typed) {
                return Tenants{{typed.at(0)}, {typed.at(1)}};
              }));
  });
}

namespace {

using Groups = std::vector<std::vector<std::int64_t>>;

Config make_config(int max_moves) {
  Config config;
  for (const char* name : {"a", "b", "c", "d"}) {
    config.shards.push_back({{name}});
    config.shards.back().max_moves = max_moves;
  }
  return config;
}

// Numbers `work` from 1. Every move is startable but those in `running`.
Groups select_groups(int max_moves, std::vector<MoveWork> work, SchedulerMode mode,
                     const std::set<MoveId>& running = {}) {
  LocalMoves local{running};
  for (std::int64_t id = 0; MoveWork& move : work) {
    move.id = {++id};
    if (!running.contains(move.id)) local.startable.insert(move.id);
  }
  Groups groups;
  for (const MoveGroup& group : select_moves(make_config(max_moves), work, local, mode)) {
    std::ranges::transform(group, std::back_inserter(groups.emplace_back()), &MoveId::value);
  }
  return groups;
}

MoveWork make_move(const std::string& source, const std::string& destination, MoveWork move = {}) {
  move.source = source;
  move.destination = destination;
  return move;
}

}  // namespace

TEST_CASE("the scheduling policy") {
  rc::prop("starts as many moves as max_moves allows, in waves from one source", [] {
    Config config = make_config(0);
    const std::vector<std::string> names = config.shard_names();
    std::map<std::string, int> capacity;
    for (ShardConfig& shard : config.shards) {
      capacity[shard.name] = shard.max_moves = *rc::gen::inRange(1, 4);
    }
    std::vector<MoveWork> work;
    LocalMoves local;
    for (int id = *rc::gen::inRange(1, 12); id > 0; --id) {
      const std::string source = *rc::gen::elementOf(names);
      work.push_back({.id = {id},
                      .source = source,
                      .destination = *rc::gen::distinctFrom(rc::gen::elementOf(names), source),
                      .is_leased = work.empty(),
                      .is_new = *rc::gen::arbitrary<bool>()});
      local.startable.insert({id});
    }
    std::vector<MoveGroup> groups = select_moves(config, work, local, SchedulerMode::worker);
    groups.push_back({work.front().id});

    for (const MoveGroup& group : groups) {
      std::set<std::string> sources;
      std::set<std::string> destinations;
      for (const MoveId id : group) {
        const auto move = std::ranges::find(work, id, &MoveWork::id);
        RC_ASSERT(static_cast<bool>(move != work.end()));
        RC_ASSERT(std::min(--capacity[move->source], --capacity[move->destination]) >= 0);
        RC_ASSERT(group.size() == 1U || move->is_new);
        sources.insert(move->source);
        destinations.insert(move->destination);
        work.erase(move);
      }
      RC_ASSERT(sources.size() == 1U && destinations.size() == group.size());
    }
    for (const MoveWork& move : work)
      RC_ASSERT(capacity[move.source] * capacity[move.destination] == 0);
  });
}

TEST_CASE("a later move skips ahead to join a wave") {
  const MoveWork to_b = make_move("a", "b", {.is_new = true});
  const MoveWork to_c = make_move("a", "c", {.is_new = true});
  CHECK(select_groups(2, {to_b, to_b, to_c}, SchedulerMode::apply) == Groups{{1, 3}});
  CHECK(select_groups(3, {to_b, to_b, to_c}, SchedulerMode::apply) == Groups{{1, 3}, {2}});
  CHECK(select_groups(2, {to_b, make_move("a", "c")}, SchedulerMode::apply) == Groups{{1}, {2}});
}

TEST_CASE("the readers of a shared slot start together, whatever the limits") {
  const MoveWork reader{.has_stream = true, .wave = MoveId{9}};
  const SchedulerMode mode =
      GENERATE(SchedulerMode::worker, SchedulerMode::apply, SchedulerMode::resume);
  CHECK(select_groups(
            1, {make_move("a", "b", reader), make_move("a", "d"), make_move("a", "c", reader)},
            mode) == Groups{{1, 3}});
}

TEST_CASE("which moves ignore max_moves") {
  const std::vector work{make_move("a", "b", {.is_leased = true}), make_move("a", "b"),
                         make_move("a", "b", {.has_stream = true}),
                         make_move("a", "b", {.is_urgent = true})};
  CHECK(select_groups(1, work, SchedulerMode::apply) == Groups{{4}, {3}});
  CHECK(select_groups(1, work, SchedulerMode::resume) == Groups{{4}});
}

TEST_CASE("which moves count against max_moves", "[J5]") {
  const auto select_beside = [](const MoveWork& other, const std::set<MoveId>& running = {}) {
    return select_groups(1, {make_move("a", "b", other), make_move("a", "c")}, SchedulerMode::apply,
                         running);
  };
  CHECK(select_beside({.is_leased = true}).empty());
  CHECK(select_beside({.has_alarm = true}, {MoveId{1}}).empty());
  CHECK(select_beside({.is_leased = true, .is_idle = true}) == Groups{{2}});
  CHECK(select_beside({.is_leased = true, .has_alarm = true}) == Groups{{2}});
  CHECK(select_beside({.is_leased = true, .is_reverse_replication = true}) == Groups{{2}});
}

TEST_CASE("bisect isolates exactly the failing items, in order") {
  rc::prop("for any failing subset", [](const std::vector<int>& items) {
    const auto is_odd = [](int item) { return item % 2 != 0; };
    std::vector<int> isolated;
    std::size_t accepted_count = 0;
    bisect(items, [&](const std::vector<int>& batch) {
      const bool fails = std::ranges::any_of(batch, is_odd);
      if (!fails) accepted_count += batch.size();
      if (fails && batch.size() == 1) isolated.push_back(batch.front());
      return fails;
    });
    RC_ASSERT(std::ranges::equal(isolated, items | std::views::filter(is_odd)));
    RC_ASSERT(accepted_count + isolated.size() == items.size());
  });
}

TEST_CASE("the rate limiter delays by the deficit, and bounds the burst after idle time") {
  RateLimiter limiter(1000);
  const Deadline start = Clock::now() + std::chrono::hours(1);
  CHECK(limiter.get_delay(start) == Duration(0));
  limiter.consume(2100);
  CHECK(limiter.get_delay(start) == Duration(2000));
  CHECK(limiter.get_delay(start + Duration(1500)) == Duration(500));
  limiter.set_rate(250);
  CHECK(limiter.get_delay(start + Duration(1500)) == Duration(2000));
  limiter.set_rate(std::nullopt);
  CHECK(limiter.get_delay(start + Duration(1500)) == Duration(0));
}

}  // namespace pgreshard

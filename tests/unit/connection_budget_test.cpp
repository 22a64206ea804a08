#include "core/directory/budget/connection_budget.hpp"

#include <rapidcheck.h>
#include <rapidcheck/catch.h>

#include "tests/support/harness.hpp"

namespace pgreshard {
namespace {

ConnectionDemand generate_demand() {
  ConnectionDemand demand;
  for (int count = *rc::gen::inRange(1, 4); count > 0; --count) {
    demand.add(*rc::gen::element<std::string>("a", "b", "c"), *rc::gen::inRange(1, 6),
               *rc::gen::inRange(0, 3));
  }
  return demand;
}

}  // namespace

TEST_CASE("admission by connections", "[F8]") {
  rc::prop("takes the highest parallelism that stays within every limit", [] {
    FleetUsage usage;
    for (const char* server : {"a", "b", "c"}) {
      usage[server] = {*rc::gen::inRange(10, 60), *rc::gen::inRange(0, 8)};
    }
    const auto exceeds_limit = [&](const ConnectionCounts& peak) {
      return std::ranges::any_of(peak, [&](const auto& entry) {
        const ServerUsage& server = usage.at(entry.first);
        return server.by_processes + server.by_other_moves + entry.second + kConnectionHeadroom >
               server.limit;
      });
    };
    for (int move = 0; move < 8; ++move) {
      const ConnectionDemand demand = generate_demand();
      const int parallelism = fit_parallelism(demand, 4, usage);
      RC_ASSERT((parallelism == 4 || exceeds_limit(demand.get_peak(parallelism + 1))));
      if (parallelism > 0) {
        RC_ASSERT(!exceeds_limit(demand.get_peak(parallelism)));
        RC_ASSERT(find_blocking_server(demand, usage).empty());
        for (const auto& [server, count] : demand.get_peak(parallelism)) {
          usage[server].by_other_moves += count;
        }
      }
    }
  });

  rc::prop("waits only for other moves, and never for an inherited reservation", [] {
    const ConnectionDemand demand = generate_demand();
    const bool inherits = *rc::gen::arbitrary<bool>();
    FleetUsage usage;
    for (const auto& [server, count] : demand.get_peak(1)) {
      usage[server] = {*rc::gen::inRange(1, 30), *rc::gen::inRange(0, 40),
                       inherits ? *rc::gen::inRange(1, 40) : 0, inherits ? count : 0};
    }
    RC_ASSERT(find_blocking_server(demand, usage).empty());
  });
}

}  // namespace pgreshard

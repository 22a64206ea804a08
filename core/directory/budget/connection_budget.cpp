#include "core/directory/budget/connection_budget.hpp"

#include <algorithm>

namespace pgreshard {
namespace {

bool is_available(const FleetUsage& usage, const std::string& server, int count) {
  const auto found = usage.find(server);
  return found == usage.end() || count <= found->second.get_available();
}

}  // namespace

void ConnectionDemand::add(const std::string& server, int fixed_count, int count_per_worker) {
  fixed[server] += fixed_count;
  per_worker[server] += count_per_worker;
}

void ConnectionDemand::add(const ConnectionDemand& other) {
  for (const auto& [server, count] : other.fixed) {
    add(server, count, other.per_worker.at(server));
  }
}

ConnectionCounts ConnectionDemand::get_peak(int parallelism) const {
  ConnectionCounts peak = fixed;
  for (const auto& [server, count] : per_worker) {
    peak[server] += count * parallelism;
  }
  return peak;
}

int ServerUsage::get_available() const {
  return std::max(limit - kConnectionHeadroom - by_processes - by_other_moves, by_same_moves);
}

int fit_parallelism(const ConnectionDemand& demand, int max_parallelism, const FleetUsage& usage) {
  for (int parallelism = max_parallelism; parallelism > 0; --parallelism) {
    if (std::ranges::all_of(demand.get_peak(parallelism), [&](const auto& peak) {
          return is_available(usage, peak.first, peak.second);
        })) {
      return parallelism;
    }
  }
  return 0;
}

std::string find_blocking_server(const ConnectionDemand& demand, const FleetUsage& usage) {
  for (const auto& [server, count] : demand.get_peak(1)) {
    if (!is_available(usage, server, count) && usage.at(server).by_other_moves > 0) {
      return server;
    }
  }
  return "";
}

}  // namespace pgreshard

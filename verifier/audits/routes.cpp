#include "core/directory/routes/routes.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "core/directory/moves/moves.hpp"
#include "core/util/sql_text.hpp"
#include "verifier/audit.hpp"

// Exactly the shard that the route names accepts a tenant's writes.
namespace pgreshard {
namespace {

using GuardStates = std::map<TenantId, std::string>;

GuardStates read_guard_states(Session& shard, const Tenants& tenants) {
  GuardStates states;
  for (const Row& row : shard.query("SELECT tenant, state FROM pgreshard.guards "
                                    "WHERE cardinality($1::text[]) = 0 OR tenant = ANY ($1)",
                                    {format_array(to_strings(tenants))})) {
    states[{row.text(0)}] = row.text(1);
  }
  return states;
}

std::set<TenantId> find_tenants_in_cutover(Directory& directory) {
  std::set<TenantId> tenants;
  for (const Move& move : load_live_moves(directory)) {
    for (const TenantState& each : move.tenants) {
      if (!move.holder.empty() && (each.stage == Stage::flip || each.stage == Stage::cutover)) {
        tenants.insert(each.tenant);
      }
    }
  }
  return tenants;
}

// How the shard's guard contradicts the route; empty if it does not.
std::string describe_guard_mismatch(const AuditedShard& shard, const GuardStates& states,
                                    const TenantId& tenant, const std::string& owner) {
  const auto found = states.find(tenant);
  const bool accepts =
      found == states.end() ? shard.is_home : found->second == "open" || found->second == "armed";
  if (accepts == (shard.name() == owner)) {
    return "";
  }
  return accepts ? fmt::format("routed to {}, but {} accepts the writes", owner, shard.name())
                 : fmt::format("routed to {}, which refuses the writes", owner);
}

}  // namespace

Problems audit_routes(const AuditedFleet& fleet) {
  const std::set<TenantId> busy = find_tenants_in_cutover(fleet.directory);
  Problems problems;
  std::map<TenantId, std::string> owners;
  for (const Route& route : fleet.tenants.empty() ? load_all_routes(fleet.directory)
                                                  : find_routes(fleet.directory, fleet.tenants)) {
    owners[route.tenant] = route.write;
    if (!fleet.tenants.empty() && route.epoch == Epoch{}) {
      problems.push_back({"routes.unrecorded", describe(Tenants{route.tenant}),
                          "is not in the directory: it is new since install, or does not exist", "",
                          Problem::Severity::warning});
    }
  }
  std::vector<GuardStates> guards;
  for (const AuditedShard& shard : fleet.shards) {
    guards.push_back(read_guard_states(*shard.session, fleet.tenants));
    for (const auto& [tenant, state] : guards.back()) {
      owners.try_emplace(tenant, fleet.directory.installation().home);
    }
  }
  for (const auto& [tenant, owner] : owners) {
    for (std::size_t i = 0; i < fleet.shards.size() && !busy.contains(tenant); ++i) {
      const std::string fault = describe_guard_mismatch(fleet.shards[i], guards[i], tenant, owner);
      if (!fault.empty()) {
        problems.push_back({"routes.guard-mismatch", describe(Tenants{tenant}), "is " + fault,
                            "run `pgreshard resume` to finish an interrupted cutover; otherwise "
                            "find which database was restored or edited"});
      }
    }
  }
  return problems;
}

}  // namespace pgreshard

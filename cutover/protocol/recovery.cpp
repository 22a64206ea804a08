#include "cutover/protocol/recovery.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/directory/routes/attempts.hpp"
#include "cutover/fence/guards.hpp"

namespace pgreshard {
namespace {

using Guards = std::map<TenantId, Guard>;

// The new owner's guard is `arriving` before the route is committed, and open before the old owner
// redirects. Any earlier state means that the new owner has lost commits.
bool has_lost_commits(const Guard& owner, const Guard& former, Epoch epoch) {
  return owner.route_epoch < epoch && (owner.state != GuardState::arriving ||
                                       owner.epoch != epoch || former.route_epoch >= epoch);
}

}  // namespace

void restore_lost_routes(Directory& directory, const Tenants& tenants, const Guards& guards) {
  Epoch highest;
  for (const auto& [tenant, guard] : guards) {
    highest = std::max(highest, guard.epoch);
  }
  advance_epoch_to(directory, highest);
  for (const Route& route : find_routes(directory, tenants)) {
    const Guard& guard = guards.at(route.tenant);
    if (guard.route_epoch > route.epoch) {
      spdlog::warn("the directory had lost the route of {} to {}; restoring it",
                   describe(Tenants{route.tenant}), guard.owner);
      restore_route(directory, route.tenant, guard.owner, guard.route_epoch);
    }
  }
}

Problems roll_forward(Session& owner, Session& former, const Tenants& tenants, Epoch epoch) {
  const Guards former_guards = read_guards(former, tenants);
  const Guards owner_guards = read_guards(owner, tenants);
  Problems problems;
  Tenants consistent;
  for (const TenantId& tenant : tenants) {
    if (!has_lost_commits(owner_guards.at(tenant), former_guards.at(tenant), epoch)) {
      consistent.push_back(tenant);
      continue;
    }
    problems.push_back(
        {"lost-commits", describe(Tenants{tenant}),
         fmt::format("was cut over to {}, which has lost commits: that shard was restored, or "
                     "failed over to a standby that was behind",
                     owner.name()),
         fmt::format("bring back the newer {}, or return to the copy on {} with `pgreshard "
                     "rollback --accept-loss`",
                     owner.name(), former.name())});
  }
  open_guards(owner, consistent, epoch);
  redirect_tenants(former, consistent, owner.name(), epoch);
  return problems;
}

void reopen_source(Session& source, const Attempt& invalidation, const Arming& arming) {
  using enum GuardState;
  Tenants kept;
  Tenants released;
  for (const TenantId& tenant : invalidation.tenants) {
    (arming.has(tenant) ? kept : released).push_back(tenant);
  }
  change_guards(source, kept, {{armed, closed}, armed, invalidation.epoch});
  change_guards(source, released, {{armed, closed}, open, invalidation.epoch});
}

void cancel_arrival(Session& destination, const Attempt& invalidation) {
  change_guards(destination, invalidation.tenants,
                {{GuardState::arriving}, GuardState::incoming, invalidation.epoch});
}

Tenants recover_attempts(Directory& directory, Session& source, Session& destination,
                         const Tenants& tenants, const Arming& arming) {
  const Guards source_guards = read_guards(source, tenants);
  const Guards destination_guards = read_guards(destination, tenants);
  restore_lost_routes(directory, tenants, source_guards);
  restore_lost_routes(directory, tenants, destination_guards);

  const Attempt invalidation = begin_attempt(directory, tenants, source.name());
  reopen_source(source, invalidation, arming);
  cancel_arrival(destination, invalidation);

  Tenants moved;
  std::map<std::pair<bool, Epoch>, Tenants> unfinished;
  for (const Route& route : find_routes(directory, tenants)) {
    const bool has_moved = route.write == destination.name();
    if (has_moved) {
      moved.push_back(route.tenant);
    } else if (route.write != source.name()) {
      continue;
    }
    const Guard& owner = (has_moved ? destination_guards : source_guards).at(route.tenant);
    const Guard& former = (has_moved ? source_guards : destination_guards).at(route.tenant);
    if (owner.route_epoch < route.epoch || former.claims_tenant()) {
      unfinished[{has_moved, route.epoch}].push_back(route.tenant);
    }
  }
  Problems problems;
  for (const auto& [direction_and_epoch, group] : unfinished) {
    const auto& [has_moved, epoch] = direction_and_epoch;
    problems.append_range(has_moved ? roll_forward(destination, source, group, epoch)
                                    : roll_forward(source, destination, group, epoch));
  }
  refuse_on_errors(problems);
  return moved;
}

}  // namespace pgreshard

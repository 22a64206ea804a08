#include "mover/split/part_moves.hpp"

#include <set>

#include "core/directory/routes/routes.hpp"
#include "core/directory/routes/splits.hpp"
#include "cutover/fence/guards.hpp"
#include "mover/split/parent_replication.hpp"

namespace pgreshard {
namespace {

Tenants find_split_bases(const Splits& splits, const Tenants& parts) {
  return intersect(parts, find_split_tenants(splits, parts));
}

}  // namespace

void begin_part_copies(LeasedMove& leased_move, const ShardingSchema& sharding_schema,
                       Session& destination) {
  const Move& move = leased_move.record();
  const Splits recorded = load_splits(leased_move.directory());
  const Splits whole =
      recorded.empty() ? recorded : load_splits(leased_move.directory(), SplitState::split);
  for (const TenantId& tenant : find_split_tenants(recorded, move.get_copying_tenants())) {
    if (find_split(whole, tenant) == nullptr) {
      throw PreconditionError(Problem{"split.incomplete", describe(Tenants{tenant}),
                                      "is being split or merged, and not every shard knows it yet",
                                      "run `pgreshard resume`"});
    }
    if (find_split(sharding_schema.splits, tenant) == nullptr) {
      throw RestartRequired("a tenant has just been split");
    }
  }
  const Tenants bases = find_split_bases(recorded, move.get_tenants_in(Stage::planned));
  for (const TenantId& base : bases) {
    // The move would delete the rows that are kept there only because buckets reference them.
    refuse_on_errors(replicate_parent_rows(leased_move.config(), leased_move.directory(), base,
                                           move.destination));
  }
  if (!bases.empty()) {
    expect_tenants(destination, bases, move.source, Epoch{});
  }
}

void replicate_parents_for_buckets(const Config& config, const Move& move,
                                   const ShardingSchema& sharding_schema, const Tenants& tenants) {
  const Tenants buckets = subtract(tenants, find_split_bases(sharding_schema.splits, tenants));
  for (const TenantId& base : find_split_tenants(sharding_schema.splits, buckets)) {
    Directory directory(config);
    if (find_routes(directory, {base}).front().write != move.destination) {
      replicate_parent_rows(config, directory, base, move.destination);
    } else if (!subtract(buckets, move.get_reverse_replicated_tenants()).empty()) {
      refuse_on_errors(replicate_parent_rows(config, directory, base, move.source));
    }
  }
}

void resume_parent_replication(LeasedMove& leased_move, const Tenants& tenants) {
  const Tenants bases = find_split_bases(load_splits(leased_move.directory()), tenants);
  if (!bases.empty()) {
    Session destination(leased_move.config().shard(leased_move.record().destination));
    change_guards(
        destination, bases,
        {{GuardState::incoming}, GuardState::away, leased_move.directory().allocate_epoch()});
  }
}

void end_parent_replication(LeasedMove& leased_move, const Tenants& tenants,
                            const std::string& shard) {
  for (const TenantId& base : find_split_tenants(load_splits(leased_move.directory()), tenants)) {
    delete_replicated_parent_rows(leased_move.config(), base, shard);
  }
}

Tenants find_split_tenants(const Splits& splits, const Tenants& parts) {
  std::set<TenantId> found;
  for (const TenantId& part : parts) {
    if (const Split* split = find_split(splits, part)) {
      found.insert(split->tenant);
    }
  }
  return {found.begin(), found.end()};
}

}  // namespace pgreshard

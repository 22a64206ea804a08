#include "operations/install/install_tables.hpp"

#include "core/ownership/fence_state.hpp"
#include "cutover/fence/fences.hpp"
#include "cutover/fence/guards.hpp"
#include "mover/monitors/replica_identities.hpp"
#include "mover/shared/shared_rows.hpp"
#include "operations/install/merge/reference_merge.hpp"
#include "operations/reference/shared_tables.hpp"

namespace pgreshard {
namespace {

Problems merge_into_home(Directory& directory, ConnectedShards& shards, ConnectedShard& shard,
                         Steps& steps) {
  ConnectedShard& home = shards.front();
  Problems conflicts;
  if (!list_unmerged_tables(shard.session).empty()) {
    ReferenceMerge merge{directory, home.session, shard.session, *home.sharding_schema};
    for (ConnectedShard& each : shards) {
      merge.fleet.push_back(&each.session);
    }
    steps.take({shard.endpoint.name, "merge its new reference rows into " + home.endpoint.name},
               [&] { conflicts = merge_reference_rows(merge); });
  }
  return conflicts;
}

void copy_global_tables(const Config& config, const ConnectedShard& home, ConnectedShard& shard,
                        Steps& steps) {
  const ShardingSchema& sharding_schema = *home.sharding_schema;
  const bool seed = !shard.record.seeded && !sharding_schema.with_role(TableRole::seed).empty();
  if (&shard == &home || (!seed && !has_reference_rules(config))) {
    return;
  }
  steps.take({shard.endpoint.name, seed ? "copy the seed and reference tables"
                                        : "bring the reference tables up to date"},
             [&] {
               copy_shared_tables(config, sharding_schema, home.endpoint, shard.endpoint, seed);
               shard.session.query("UPDATE pgreshard.this_shard SET seeded = seeded OR $1",
                                   {seed ? "true" : "false"});
             });
}

}  // namespace

void fence_tables(ConnectedShard& shard, bool is_home, Steps& steps) {
  steps.apply(shard.session, plan_identity_changes(shard.session, *shard.sharding_schema));
  if (!is_home && is_installed_shard(shard.session)) {
    record_unmerged_tables(shard.session, *shard.sharding_schema, steps);
  }
  steps.apply(shard.session, plan_fence_changes(shard.session, *shard.sharding_schema, is_home));
  if (!steps.dry_run()) {
    drop_unused_fence_functions(shard.session);
  }
}

std::vector<SequenceShard> get_sequence_shards(ConnectedShards& shards) {
  std::vector<SequenceShard> result;
  for (ConnectedShard& shard : shards) {
    if (shard.sharding_schema) {
      result.push_back({&shard.session, shard.sharding_schema.get()});
    }
  }
  return result;
}

Problems synchronize_global_tables(const Config& config, Directory& directory,
                                   ConnectedShards& shards, Steps& steps) {
  Problems conflicts;
  for (ConnectedShard& shard : shards) {
    conflicts.append_range(merge_into_home(directory, shards, shard, steps));
  }
  ConnectedShard& home = shards.front();
  const auto write_count = steps.dry_run() ? std::nullopt : count_reference_writes(home.session);
  std::size_t copied_count = 0;
  for (ConnectedShard& shard : shards) {
    if (list_unmerged_tables(shard.session).empty()) {
      copy_global_tables(config, home, shard, steps);
      ++copied_count;
    }
  }
  if (write_count && copied_count == directory.installation().shards.size()) {
    record_synchronized_writes(home.session, *write_count);
  }
  return conflicts;
}

}  // namespace pgreshard

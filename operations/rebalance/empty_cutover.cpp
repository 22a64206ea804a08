#include "operations/rebalance/empty_cutover.hpp"

#include <fmt/format.h>

#include "copier/backfill/indexes.hpp"
#include "core/ownership/schema_reader.hpp"
#include "core/ownership/scope.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/interrupt.hpp"
#include "cutover/fence/guards.hpp"
#include "cutover/protocol/cutover_protocol.hpp"
#include "mover/shared/shared_rows.hpp"

namespace pgreshard {
namespace {

bool has_owned_parent(const ShardingSchema& sharding_schema, const ClassifiedTable& table) {
  return std::ranges::any_of(table.foreign_keys, [&](const ForeignKey& key) {
    const ClassifiedTable* parent = sharding_schema.find(key.target);
    return key.validated && parent != nullptr && parent->role == TableRole::tenant &&
           sharding_schema.index_of(*parent) < sharding_schema.index_of(table) &&
           key.columns == std::vector{table.tenant_column} &&
           key.target_columns == std::vector{parent->tenant_column};
  });
}

void repeat_cutover_attempts(CutoverProtocol& cutover_protocol, const Route& route,
                             Duration timeout,
                             const CutoverProtocol::ApplyFinalSyncPoint& check_still_empty) {
  const TenantId& tenant = route.tenant;
  const Deadline end = Clock::now() + timeout;
  try {
    cutover_protocol.arm({tenant});
    for (Duration rest{1};; rest = std::min(rest * 2, Duration(200))) {
      const CutoverProtocol::Outcome outcome =
          cutover_protocol.cut_over({tenant}, check_still_empty);
      if (outcome.moved) {
        return;
      }
      if (Clock::now() >= end) {
        throw RetryableError("place.unfinished",
                             fmt::format("{} is not placed yet, and lives on {} meanwhile: {}",
                                         describe(Tenants{tenant}), route.write, outcome.blocker));
      }
      sleep_interruptibly(rest);
    }
  } catch (const std::exception&) {
    const Uninterruptible finish;
    cutover_protocol.cancel_cutover({tenant});
    throw;
  }
}

}  // namespace

// A table whose tenant is a foreign key has no rows of a tenant that its parent lacks.
void require_no_rows(Session& shard, const std::shared_ptr<const ShardingSchema>& sharding_schema,
                     const TenantId& tenant) {
  const Scope scope(sharding_schema, {tenant});
  std::vector<std::string> probes;
  for (const ClassifiedTable* table : sharding_schema->with_role(TableRole::tenant)) {
    if (table->paths.empty() && !has_owned_parent(*sharding_schema, *table)) {
      probes.push_back(fmt::format("(SELECT {} FROM {} t WHERE {} LIMIT 1)",
                                   quote_literal(table->name.display()), table->relation(),
                                   scope.selects(*table, "t")));
    }
  }
  const Rows found =
      shard.run(fmt::format("SELECT * FROM ({}) found LIMIT 1", fmt::join(probes, " UNION ALL ")));
  if (!found.empty()) {
    throw PreconditionError(Problem{
        "place.has-rows", describe(scope.tenants()),
        fmt::format("is not new: it has rows in {} on {}", found.front().view(0), shard.name()),
        "use `pgreshard move`"});
  }
}

void cut_over_empty_tenant(const Config& config, Directory& directory, const Route& route,
                           const std::string& destination, Duration timeout) {
  Session source(config.shard(route.write));
  const std::shared_ptr<const ShardingSchema> sharding_schema =
      read_sharding_schema(source, config);
  SessionPool shard(config.shard(destination), 1, {},
                    build_shard_identity_check(destination, directory.installation().fleet));
  if (destination != directory.installation().home) {
    restore_indexes(shard);
    catch_up_reference_rows(config, sharding_schema, destination);
  }
  expect_tenants(shard[0], {route.tenant}, route.write, route.epoch);
  CutoverProtocol cutover_protocol(config, directory, sharding_schema, route.write, destination,
                                   {});
  // A first row may have arrived since the caller looked; now that the guard is closed, none can.
  repeat_cutover_attempts(cutover_protocol, route, timeout, [&](Deadline) {
    require_no_rows(source, sharding_schema, route.tenant);
  });
  mark_copies_deleted(source, {route.tenant});
}

}  // namespace pgreshard

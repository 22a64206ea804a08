#include "mover/rollback/prepared_reverse.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "copier/equal_copy_stream.hpp"
#include "core/directory/moves/seals.hpp"
#include "core/postgres/replication/slot.hpp"
#include "core/util/system/failpoint.hpp"
#include "mover/stages/stages.hpp"
#include "mover/wave/wave_stream.hpp"

namespace pgreshard {
namespace {

// Autovacuum yields its lock to CREATE PUBLICATION after one second.
constexpr Duration kStreamCreationTimeout{3500};

bool can_worker_replicate(LeasedMove& move) {
  return has_workers(move.directory()) &&
         is_below_max_standbys(move.config(), find_work(move.directory()),
                               move.record().destination, move.record().source);
}

// A split tenant's parent rows are written to its old copy by another stream.
bool expects_reverse_replication(const LeasedMove& move, const ShardingSchema& sharding_schema,
                                 const Tenants& tenants) {
  return move.config().move.hold > Duration(0) &&
         std::ranges::none_of(tenants, [&](const TenantId& tenant) {
           return find_split(sharding_schema.splits, tenant) != nullptr;
         });
}

std::set<QualifiedName> list_tenant_tables(const ShardingSchema& sharding_schema) {
  return {std::from_range,
          sharding_schema.with_role(TableRole::tenant) |
              std::views::transform([](const ClassifiedTable* table) { return table->name; })};
}

// The move's checks cover only the tables of `checked_schema`. Publishing another one, which may
// have no replica identity, could make the application's updates fail.
void create_prepared_stream(LeasedMove& move, const ShardingSchema& checked_schema) {
  const StreamConfig stream_config = move.get_prepared_stream_config();
  SyncPointFactory sync_points(stream_config);
  const auto sharding_schema =
      move.get_schema_cache().get_schema(sync_points.source(), move.config());
  if (list_tenant_tables(*sharding_schema) != list_tenant_tables(checked_schema)) {
    throw PreconditionError(Problem{"schema-differences", stream_config.source.name,
                                    "has other tenant tables than the move copies",
                                    "run `pgreshard check`"});
  }
  create_equal_copy_stream(stream_config, sync_points, *sharding_schema,
                           Clock::now() + kStreamCreationTimeout);
}

bool is_prepared_slot_usable(LeasedMove& move) {
  const StreamConfig stream_config = move.get_prepared_stream_config();
  Session owner(stream_config.source, stream_config.session_options());
  return find_slot(owner, stream_config.slot).value_or(SlotState{}).usable;
}

}  // namespace

bool is_below_max_standbys(const Config& config, const std::vector<MoveWork>& work,
                           const std::string& owner, const std::string& old_shard) {
  const auto has_capacity = [&](const std::string& shard) {
    return std::ranges::contains(config.shards, shard, &ShardConfig::name) &&
           std::ranges::count_if(work, [&](const MoveWork& move) {
             return move.is_reverse_replication &&
                    (move.source == shard || move.destination == shard);
           }) < config.shard(shard).max_standbys;
  };
  return has_capacity(owner) && has_capacity(old_shard);
}

bool has_spare_stream(const ShardConfig& owner) {
  return Session(owner)
             .run(R"(SELECT least(
                 current_setting('max_replication_slots')::integer - (SELECT count(*) FROM pg_replication_slots),
                 current_setting('max_wal_senders')::integer - (SELECT count(*) FROM pg_stat_replication)))")
             .front()
             .integer(0) > owner.max_moves;
}

void prepare_reverse_stream(LeasedMove& move, const ShardingSchema& sharding_schema,
                            const Tenants& tenants) {
  drop_prepared_stream(move);
  if (!expects_reverse_replication(move, sharding_schema, tenants) || !can_worker_replicate(move) ||
      !has_spare_stream(move.config().shard(move.record().destination))) {
    return;
  }
  record_prepared_reverse(move.directory(), move.lease().get_fencing_token(), true);
  move.reload();
  const auto give_up = [&](const std::exception& error) {
    spdlog::info("move {}: reverse replication will begin with a comparison: {}",
                 move.record().id.value, error.what());
    drop_prepared_stream(move);
  };
  try {
    create_prepared_stream(move, sharding_schema);
  } catch (const TimedOut& error) {
    give_up(error);
  } catch (const SqlError& error) {
    give_up(error);
  } catch (const PreconditionError& error) {
    give_up(error);
  }
  hit_failpoint("reverse-prepared");
}

void advance_prepared_stream(LeasedMove& move, MoveReplicator& replicator) {
  if (move.record().prepared_reverse) {
    SyncPointFactory& forward = replicator.get_stream().get_sync_points();
    skip_past_commits(move.get_prepared_stream_config(), forward.destination(), forward.source());
  }
}

void start_prepared_reverse_replication(LeasedMove& move) {
  if (!move.record().prepared_reverse) {
    return;
  }
  // Neither a lost destination nor a failing hook may leave the forward slot unread.
  if (move.record().get_copying_tenants().empty()) {
    drop_move_slot(move);
  }
  const Tenants tenants = move.record().select_tenants(&TenantState::needs_seal);
  if (can_worker_replicate(move) && is_prepared_slot_usable(move)) {
    if (const std::optional<MoveId> reversed = move.record().reverses) {
      delete_seals(move.directory(), *reversed, tenants);
    }
    run_cutover_hook(move, move.config().hooks.after_cutover, tenants);
    store_prepared_reverse(move.directory(), move.lease().get_fencing_token(), tenants,
                           [&] { return can_worker_replicate(move); });
    move.reload();
  }
  drop_prepared_stream(move);
}

}  // namespace pgreshard

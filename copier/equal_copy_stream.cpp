#include "copier/equal_copy_stream.hpp"

#include "copier/backfill/backfill.hpp"
#include "copier/decode/lost_commits.hpp"
#include "copier/decode/stream.hpp"
#include "core/postgres/connection/transaction.hpp"

namespace pgreshard {

void create_equal_copy_stream(const StreamConfig& stream_config, SyncPointFactory& sync_points,
                              const ShardingSchema& sharding_schema, Deadline deadline) {
  const MoveId move = stream_config.token.move;
  const DeadlineGuard limit(sync_points.source(), deadline);
  const Lsn start = create_stream(sync_points.source(), stream_config.slot, sharding_schema,
                                  [](const std::string&) {});
  std::string statements = build_create_stream_sql(
      move, start, sync_points.monitor_tables(sharding_schema, stream_config.publication));
  statements += build_store_timeline_sql(sync_points.source(), move);
  for (const ClassifiedTable* table : sharding_schema.with_role(TableRole::tenant)) {
    statements += build_store_table_sql(move, *table, make_copied_table_state(*table));
  }
  take_over(sync_points.destination(), stream_config);
  Transaction(sync_points.destination(), build_begin_write_sql(stream_config.token, "progress", {}))
      .commit(statements);
}

void skip_past_commits(const StreamConfig& stream_config, Session& source, Session& destination) {
  const Lsn flushed = Lsn::parse(source.run("SELECT pg_current_wal_flush_lsn()").front().view(0));
  Transaction(destination, build_begin_write_sql(stream_config.token, "progress", {}))
      .commit(build_store_stream_position_sql(stream_config.token.move, flushed));
}

}  // namespace pgreshard

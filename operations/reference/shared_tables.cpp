#include "operations/reference/shared_tables.hpp"

#include <spdlog/spdlog.h>

#include "copier/backfill/row_transfer.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "core/postgres/replication/snapshot.hpp"
#include "mover/shared/shared_rows.hpp"

namespace pgreshard {
namespace {

void copy_seed_tables(const ShardingSchema& sharding_schema, const Endpoint& home, Session& shard,
                      bool is_mirror) {
  Session source(home);
  shard.run(kWriterSetup);
  const std::string set_name(kReferenceRowSetName);
  Transaction writing(shard, build_begin_shared_write_sql(set_name) + ";" +
                                 build_mark_shared_write_sql(set_name, is_mirror));
  const Transaction reading(source, kBeginSnapshot);
  for (const ClassifiedTable* table : sharding_schema.with_role(TableRole::seed)) {
    if (shard.run(build_select_sql(*table, {}, "true") + " LIMIT 1").empty()) {
      copy_rows(source, shard, *table, "true");
    }
  }
  writing.commit();
}

}  // namespace

void copy_shared_tables(const Config& config, const ShardingSchema& sharding_schema,
                        const Endpoint& home, const Endpoint& shard, bool seed) {
  Session destination(shard);
  const bool is_mirror =
      destination.run("SELECT to_regclass('pgreshard.this_shard')").front().is_null(0);
  const auto shared = std::make_shared<const ShardingSchema>(sharding_schema);
  for (const Problem& problem : synchronize_shared_rows(
           config, is_mirror ? make_mirrored_row_set(shared) : make_reference_row_set(shared), home,
           {shard, is_mirror}, Synchronization::compare)) {
    spdlog::warn("{}", describe(problem));
  }
  if (seed && !sharding_schema.with_role(TableRole::seed).empty()) {
    copy_seed_tables(sharding_schema, home, destination, is_mirror);
  }
}

// A transaction that has drawn from the sequence holds a lock on it until it ends.
std::optional<std::int64_t> count_reference_writes(Session& home) {
  const std::int64_t write_count =
      home.run("SELECT pg_sequence_last_value('pgreshard.reference_writes')").front().integer(0);
  const Rows writers = home.run(
      "SELECT FROM pg_locks WHERE relation = 'pgreshard.reference_writes'::regclass "
      "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())");
  return writers.empty() ? std::optional(write_count) : std::nullopt;
}

void record_synchronized_writes(Session& home, std::int64_t write_count) {
  home.query(
      "UPDATE pgreshard.this_shard SET synchronized_reference_writes = $1 "
      "WHERE synchronized_reference_writes <> $1",
      {std::to_string(write_count)});
}

}  // namespace pgreshard

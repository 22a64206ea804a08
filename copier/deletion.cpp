#include "copier/deletion.hpp"

#include <algorithm>
#include <atomic>
#include <set>

#include "copier/backfill/row_transfer.hpp"
#include "copier/references/other_tenants.hpp"
#include "core/ownership/chunks.hpp"
#include "core/postgres/connection/session_pool.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/failpoint.hpp"
#include "core/util/system/parallel.hpp"

namespace pgreshard {
namespace {

using Tables = std::vector<const ClassifiedTable*>;

// Removes and returns the tables of `remaining` that no other one depends on. An ownership parent
// must be deleted after its children, or they could not be found. Foreign keys are followed too,
// unless they form a cycle.
Tables take_leaves(const Scope& scope, Tables& remaining) {
  std::set<const ClassifiedTable*> owners;
  std::set<QualifiedName> referenced;
  for (const ClassifiedTable* table : remaining) {
    for (const OwnerPath& path : scope.paths(*table)) {
      owners.insert(&scope.sharding_schema().tables[path.parent]);
    }
    for (const ForeignKey& key : table->foreign_keys) {
      if (key.target != table->name) {
        referenced.insert(key.target);
      }
    }
  }
  auto leaves =
      std::partition(remaining.begin(), remaining.end(), [&](const ClassifiedTable* table) {
        return owners.contains(table) || referenced.contains(table->name);
      });
  if (leaves == remaining.end()) {
    leaves = std::partition(remaining.begin(), remaining.end(),
                            [&](const ClassifiedTable* table) { return owners.contains(table); });
  }
  Tables taken(leaves, remaining.end());
  remaining.erase(leaves, remaining.end());
  return taken;
}

struct DeletionBatch {
  const ClassifiedTable* table;
  KeyRange range;
};

}  // namespace

std::int64_t delete_copy(const StreamConfig& stream_config, const Scope& scope,
                         std::string_view purpose,
                         const std::function<void(double, std::int64_t)>& after_batch) {
  SessionPool shard(stream_config.destination, stream_config.parallelism,
                    stream_config.session_options(kWriterSetup));
  take_over(shard[0], stream_config);

  std::vector<std::vector<DeletionBatch>> levels;
  double batch_count = 0;
  for (Tables remaining = scope.sharding_schema().with_role(TableRole::tenant);
       !remaining.empty();) {
    std::vector<DeletionBatch>& level = levels.emplace_back();
    for (const ClassifiedTable* table : take_leaves(scope, remaining)) {
      const KeyChunks chunks =
          split_into_chunks(shard[0], scope, *table, stream_config.chunk_bytes);
      for (std::size_t chunk = 0; chunk < chunks.size() && chunks.estimated_rows > 0; ++chunk) {
        level.push_back({table, chunks.range(chunk, chunk + 1)});
      }
    }
    batch_count += static_cast<double>(level.size());
  }

  const std::string begin = build_begin_write_sql(stream_config.token, purpose, scope.tenants()) +
                            "; SET LOCAL synchronous_commit = off";
  std::atomic<std::int64_t> rows = 0;
  std::atomic<int> batches = 0;
  for (const std::vector<DeletionBatch>& level : levels) {
    for_each_item(
        level.size(), stream_config.parallelism, [&](std::size_t item, std::size_t worker_index) {
          const auto& [table, range] = level[item];
          Transaction transaction(shard[worker_index], begin);
          const std::int64_t deleted =
              shard[worker_index]
                  .run(build_delete_sql(
                      *table, all_of({scope.selects(*table, "t"), range.condition(*table, "t"),
                                      build_not_other_tenant_condition(scope, *table)})))
                  .affected();
          transaction.commit();
          hit_failpoint("cleanup-batch");
          rows += deleted;
          after_batch(++batches / batch_count,
                      static_cast<std::int64_t>(static_cast<double>(deleted) *
                                                estimate_average_row_bytes(*table)));
        });
  }
  // One synchronous commit flushes the WAL of all earlier batches.
  Transaction(shard[0], build_begin_write_sql(stream_config.token, purpose, scope.tenants()))
      .commit();
  return rows;
}

}  // namespace pgreshard

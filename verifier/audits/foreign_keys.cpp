#include <fmt/format.h>

#include <map>

#include "core/util/sql_text.hpp"
#include "verifier/audit.hpp"
#include "verifier/checksum/constraints.hpp"

// Every validated foreign key holds. Copies and deletions are written with these checks off.
namespace pgreshard {

namespace {

struct DanglingRows {
  const Table* table = nullptr;
  std::int64_t count = 0;
  std::string sample;
};

std::map<const ForeignKey*, DanglingRows> find_dangling_rows(const AuditedFleet& fleet,
                                                             const AuditedShard& shard) {
  const ShardingSchema& sharding_schema = *shard.sharding_schema;
  std::vector<TableQuery> queries;
  std::vector<const ForeignKey*> keys;
  for (const ClassifiedTable& table : sharding_schema.tables) {
    for (const ForeignKey& key : table.foreign_keys) {
      if (!key.validated || sharding_schema.find(key.target) == nullptr ||
          (!fleet.tenants.empty() && table.role != TableRole::tenant)) {
        continue;
      }
      for (const TableChunk& chunk : fleet.chunks(shard, table)) {
        const std::string rows =
            all_of({chunk.condition, build_live_row_condition(sharding_schema, table)});
        queries.push_back(
            {&table,
             fmt::format("SELECT * FROM ({}) dangling(count, sample) WHERE count > 0",
                         build_dangling_rows_query(sharding_schema, table, key, rows)),
             chunk.bytes});
        keys.push_back(&key);
      }
    }
  }
  std::map<const ForeignKey*, DanglingRows> found;
  for (const Rows& rows : run_table_queries(fleet, shard, queries)) {
    for (const Row& row : rows) {
      const auto index = static_cast<std::size_t>(row.integer(2));
      found.try_emplace(keys.at(index), DanglingRows{queries[index].table, 0, row.text(1)})
          .first->second.count += row.integer(0);
    }
  }
  return found;
}

}  // namespace

Problems audit_foreign_keys(const AuditedFleet& fleet) {
  Problems problems;
  for (const AuditedShard& shard : fleet.shards) {
    for (const auto& [key, rows] : find_dangling_rows(fleet, shard)) {
      problems.push_back({"foreign-keys",
                          fmt::format("{} of {} on {}", format_display_name(key->name),
                                      rows.table->name.display(), shard.name()),
                          fmt::format("{} lacks the parents of {}", key->target.display(),
                                      describe_sample(*rows.table, rows.count, rows.sample)),
                          "put the parents back, or delete the rows"});
    }
  }
  return problems;
}

}  // namespace pgreshard

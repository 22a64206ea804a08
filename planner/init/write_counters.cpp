#include "planner/init/write_counters.hpp"

#include <algorithm>

namespace pgreshard {
namespace {

// A table is written often from this many changes, and one for so many writes to tenant tables.
constexpr std::int64_t kMinFrequentChanges = 20;
constexpr std::int64_t kMaxTenantWritesPerChange = 1000;
// With fewer writes to tenant tables, the counters are too young to show that a table has none.
constexpr std::int64_t kMinObservedTenantWrites = 1000;

}  // namespace

WriteCounters::WriteCounters(Session& session, const Catalog& catalog, const Draft& draft) {
  for (const Row row :
       session.run("SELECT coalesce(pg_partition_root(relid)::oid, relid), sum(n_tup_ins), "
                   "sum(n_tup_upd + n_tup_del) FROM pg_stat_user_tables GROUP BY 1")) {
    counts_[row.integer(0)] = {row.integer(1), row.integer(2)};
  }
  for (const Table& table : catalog.tables) {
    if (std::ranges::binary_search(draft.by_column, table.name)) {
      const Counts counts = get_counts(table);
      tenant_write_count_ += counts.inserts + counts.updates_and_deletes;
    }
  }
}

WriteCounters::Counts WriteCounters::get_counts(const Table& table) const {
  const auto found = counts_.find(table.oid);
  return found == counts_.end() ? Counts{} : found->second;
}

std::int64_t WriteCounters::get_change_count(const Table& table) const {
  const Counts counts = get_counts(table);
  // Table::rows is an estimate, so it must exceed the inserts by a margin.
  const bool was_loaded_earlier = table.rows > 1.25 * static_cast<double>(counts.inserts);
  return counts.updates_and_deletes + (was_loaded_earlier ? counts.inserts : 0);
}

bool WriteCounters::is_written_often(const Table& table) const {
  return get_change_count(table) >=
         std::max(kMinFrequentChanges, tenant_write_count_ / kMaxTenantWritesPerChange);
}

bool WriteCounters::is_never_written(const Table& table) const {
  const Counts counts = get_counts(table);
  return tenant_write_count_ >= kMinObservedTenantWrites && table.bytes > 0 &&
         counts.inserts + counts.updates_and_deletes == 0;
}

}  // namespace pgreshard

#include "verifier/seal/seal_check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/util/sql_text.hpp"
#include "core/util/system/failpoint.hpp"
#include "verifier/checksum/constraints.hpp"

namespace pgreshard {
namespace {

// Naming rows costs a query.
constexpr int kTablesWithNamedRows = 20;

struct SealBreak {
  std::string what;
  bool by_migration = false;  // a change of the schema could explain it
};

// Tables that are newer than the seal are read too: their rows would be deleted as well.
void add_new_tables(std::vector<TableReading>& readings, const ShardingSchema& sharding_schema) {
  std::set<const ClassifiedTable*> known;
  for (const TableReading& reading : readings) {
    known.insert(reading.table);
  }
  for (const ClassifiedTable* table : sharding_schema.with_role(TableRole::tenant)) {
    if (!known.contains(table)) {
      readings.push_back({table, {}, {}});
    }
  }
}

bool was_retyped(const SealedTable& sealed, const TableReading& reading, std::size_t column) {
  return reading.columns[column] == nullptr ||
         reading.columns[column]->type != sealed.columns[column].type;
}

std::optional<SealBreak> find_break(const SealedTable& sealed, const TableReading& reading,
                                    const ColumnSums& then, const ColumnSums& now) {
  const auto rows = [](const ColumnSums& sums) { return sums.empty() ? 0 : sums.front(); };
  const std::string name = reading.table->name.display();
  if (rows(then) != rows(now)) {
    return SealBreak{fmt::format("{} had {} rows and has {}", name, rows(then), rows(now))};
  }
  std::vector<std::string> changed;
  bool all_retyped = true;
  for (std::size_t i = 0; i + 1 < now.size(); ++i) {
    if (reading.columns[i] != nullptr && then.at(i + 1) != now[i + 1]) {
      changed.push_back(format_display_name(reading.columns[i]->name));
      all_retyped = all_retyped && was_retyped(sealed, reading, i);
    }
  }
  if (changed.empty()) {
    return std::nullopt;
  }
  if (std::ranges::any_of(sealed.key,
                          [&](std::size_t i) { return was_retyped(sealed, reading, i); })) {
    return SealBreak{fmt::format("{} has other values, and its key was altered", name), true};
  }
  return SealBreak{fmt::format("{} has other values in {}{}", name, join_with_commas(changed),
                               all_retyped ? ", whose type was altered" : ""),
                   all_retyped};
}

TenantSums extract_partition_sums(TenantSums& sums) {
  const auto first = sums.lower_bound(make_partition_key(0, 0));
  TenantSums partitions(first, sums.end());
  sums.erase(first, sums.end());
  return partitions;
}

// One tenant's sums by partition, as they were sealed and as they are now.
struct PartitionSums {
  TenantSums then;
  TenantSums now;
};

// Returns the sums of the partitions that the table still has, or nullopt unless it has lost a
// sealed one.
std::optional<PartitionSums> find_remaining_partitions(Session& shard, const Table& table,
                                                       std::size_t index,
                                                       const PartitionSums& partitions) {
  const auto select_table = [&](const TenantSums& sums) {
    return TenantSums(sums.lower_bound(make_partition_key(index, 0)),
                      sums.lower_bound(make_partition_key(index + 1, 0)));
  };
  PartitionSums remaining{select_table(partitions.then), select_table(partitions.now)};
  if (remaining.then.empty()) {
    return std::nullopt;
  }
  std::set<std::size_t> attached;
  for (const Row row : shard.query("SELECT relid::oid FROM pg_partition_tree($1::oid::regclass)",
                                   {std::to_string(table.oid)})) {
    attached.insert(make_partition_key(index, static_cast<std::uint32_t>(row.integer(0))));
  }
  const auto lost_count = std::erase_if(
      remaining.then, [&](const auto& sums) { return !attached.contains(sums.first); });
  return lost_count > 0 ? std::optional(std::move(remaining)) : std::nullopt;
}

bool has_same_row_counts(const PartitionSums& partitions) {
  return std::ranges::equal(partitions.then, partitions.now, [](const auto& then, const auto& now) {
    return then.first == now.first && then.second.front() == now.second.front();
  });
}

std::string build_rows_written_since_query(Session& shard, const Scope& scope,
                                           const ClassifiedTable& table,
                                           const std::string& snapshot) {
  const Rows found = shard.run(build_count_and_sample_query(
      table, fmt::format("FROM {} t WHERE {} AND {}", table.relation(), scope.selects(table, "t"),
                         build_written_since_condition(snapshot))));
  const std::int64_t count = found.front().integer(0);
  return count == 0 ? ""
                    : fmt::format(" (written since: {})",
                                  describe_sample(table, count, found.front().view(1)));
}

// Compares one tenant's tables with its seal.
struct TableComparison {
  Session& shard;
  const Scope& scope;  // of that tenant
  const SealShape& shape;
  const std::vector<TableReading>& readings;
  const std::string& snapshot;
  const PartitionSums& partitions;
  int& named_table_count;

  [[nodiscard]] std::optional<SealBreak> compare_table(std::size_t index, const ColumnSums& then,
                                                       const ColumnSums& now) const {
    const ClassifiedTable& table = *readings[index].table;
    std::optional<SealBreak> found = find_break(shape[index], readings[index], then, now);
    if (!found) {
      return std::nullopt;
    }
    const std::optional<PartitionSums> remaining = find_remaining(index);
    if (remaining && remaining->then == remaining->now) {
      return std::nullopt;
    }
    // A partition has one sum for all columns, which cannot be compared once one is altered.
    std::string migration;
    if (remaining && has_same_row_counts(*remaining) && has_altered_column(index)) {
      migration = ", after a partition was dropped and a column was dropped or altered";
    } else if (now.empty() || (!then.empty() && now.front() < then.front())) {
      migration = has_lost_parent_partition(table)
                      ? ", after a partition of a table that owns it was dropped"
                      : "";
    }
    std::string written_rows;
    if (!found->by_migration &&
        (!migration.empty() || named_table_count++ < kTablesWithNamedRows)) {
      written_rows = build_rows_written_since_query(shard, scope, table, snapshot);
    }
    // A change of type rewrites every row.
    if (!migration.empty() && (written_rows.empty() || has_retyped_column(index))) {
      return SealBreak{found->what + migration, true};
    }
    found->what += written_rows;
    return found;
  }

  [[nodiscard]] std::optional<PartitionSums> find_remaining(std::size_t index) const {
    const ClassifiedTable& table = *readings[index].table;
    return table.oid == shape[index].oid
               ? find_remaining_partitions(shard, table, index, partitions)
               : std::nullopt;
  }

  [[nodiscard]] bool has_retyped_column(std::size_t index) const {
    return !std::ranges::equal(readings[index].columns, shape[index].columns,
                               [](const Column* column, const SealedColumn& sealed) {
                                 return column == nullptr || column->type == sealed.type;
                               });
  }

  [[nodiscard]] bool has_altered_column(std::size_t index) const {
    return std::ranges::contains(readings[index].columns, nullptr) || has_retyped_column(index);
  }

  [[nodiscard]] bool has_lost_parent_partition(const ClassifiedTable& table) const {
    for (std::vector<OwnerPath> paths = table.paths; !paths.empty();) {
      const ClassifiedTable& parent = scope.sharding_schema().tables[paths.back().parent];
      paths.pop_back();
      paths.append_range(parent.paths);
      const auto index = static_cast<std::size_t>(
          std::ranges::find(readings, &parent, &TableReading::table) - readings.begin());
      if (index < shape.size() && find_remaining(index)) {
        return true;
      }
    }
    return false;
  }
};

Problem make_broken_seal_problem(const TenantId& tenant, const std::string& shard,
                                 const std::vector<SealBreak>& breaks) {
  std::vector<std::string> causes;
  bool by_migration = true;
  for (const SealBreak& each : breaks) {
    causes.push_back(each.what);
    by_migration = by_migration && each.by_migration;
  }
  return {
      "seal.broken", tenant.text,
      fmt::format("the old copy on {} {}: {}", shard,
                  by_migration ? "no longer matches its seal after a schema change"
                               : "was written to after it was sealed",
                  fmt::join(causes, "; ")),
      fmt::format("{}, then run `pgreshard verify {} --reseal`",
                  by_migration
                      ? "make sure that only the migration changed these rows"
                      : "find the writer that has triggers off, and give the owner what it lacks",
                  tenant.text)};
}

}  // namespace

Problems compare_with_seals(SessionPool& shard, const Scope& scope, const SealShape& shape,
                            const std::map<TenantId, SealedCopy>& seals, const Config& config) {
  std::vector<TableReading> readings =
      match_shape(shape, read_shape(shard[0], scope.sharding_schema()), scope.sharding_schema());
  add_new_tables(readings, scope.sharding_schema());
  hit_failpoint("seal-matched");
  std::map<TenantId, TenantSums> present = sum_by_tenant(shard, scope, readings, config, "");

  Problems problems;
  int named_table_count = 0;
  for (const auto& [tenant, seal] : seals) {
    TenantSums then = seal.sums;
    TenantSums& now = present[tenant];
    const PartitionSums partitions{extract_partition_sums(then), extract_partition_sums(now)};
    const Scope tenant_scope = scope.with_tenants({tenant});
    const TableComparison comparison{shard[0],   tenant_scope,     shape, readings, seal.snapshot,
                                     partitions, named_table_count};
    for (const auto& [index, sums] : then) {
      now.try_emplace(index);
    }
    std::vector<SealBreak> breaks;
    for (const auto& [index, sums] : now) {
      const ClassifiedTable* table = readings.at(index).table;
      if (index >= shape.size()) {
        breaks.push_back(
            {fmt::format("the new table {} has {} rows", table->name.display(), sums.front()),
             true});
      } else if (auto found = table == nullptr
                                  ? std::nullopt
                                  : comparison.compare_table(index, then[index], sums)) {
        breaks.push_back(std::move(*found));
      }
    }
    if (!breaks.empty()) {
      problems.push_back(make_broken_seal_problem(tenant, shard.endpoint().name, breaks));
    }
  }
  return problems;
}

}  // namespace pgreshard

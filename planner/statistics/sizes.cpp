#include "planner/statistics/sizes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/ownership/scope.hpp"
#include "core/util/sql_text.hpp"
#include "planner/statistics/table_sample.hpp"

namespace pgreshard {
namespace {

constexpr std::size_t kTablesPerQuery = 50;
constexpr std::size_t kRowHeaderBytes = 28;
constexpr std::size_t kIndexEntryBytes = 12;

struct Tally {
  double counted = 0;  // in the tables that were read whole
  double sampled = 0;  // the estimate for the others
  double variance = 0;
  double covariance = 0;

  [[nodiscard]] bool is_noise() const { return 2 * std::sqrt(variance) >= sampled; }
};

// pg_column_size() of a column reads no TOAST value, as that of a whole row would.
std::string build_row_size_expression(const Table& table) {
  std::map<std::string, int> copies;
  for (const Index& index : table.indexes) {
    for (const std::string& column : index.columns) {
      ++copies[column];
    }
  }
  std::string size =
      fmt::format("{}::bigint", kRowHeaderBytes + kIndexEntryBytes * table.indexes.size());
  for (const Column& column : table.columns) {
    size += fmt::format(
        " + coalesce(pg_column_size(t.{}), 0){}", quote_name(column.name),
        copies.contains(column.name) ? fmt::format(" * {}", 1 + copies.at(column.name)) : "");
  }
  return size;
}

// The rows of a page are drawn together, so the variance is that of each page's total.
std::string build_size_query(const ShardingSchema& sharding_schema, const ClassifiedTable& table,
                             double share) {
  const TableSample sample = plan_table_sample(table, share);
  const std::string owner = build_part_expression(sharding_schema, table, "t");
  if (sample.share >= 1) {
    return fmt::format(
        "SELECT {}, sum({})::float8, 0::float8, 0::float8, 0::float8 FROM {} GROUP BY 1", owner,
        build_row_size_expression(table), sample.from);
  }
  return fmt::format(
      "SELECT owner, 0::float8, sum(bytes), sum(bytes * bytes) * {0}, sum(bytes * total) * {0} "
      "FROM (SELECT *, sum(bytes) OVER (PARTITION BY page) AS total FROM ("
      "SELECT {1}, substring(tidsend(t.ctid) FOR 4), sum({2})::float8 / {3} FROM {4} GROUP BY 1, 2"
      ") pages(owner, page, bytes)) pages GROUP BY 1",
      1 - sample.share, owner, build_row_size_expression(table), sample.share, sample.from);
}

std::vector<std::string> build_size_queries(const ShardingSchema& sharding_schema,
                                            std::int64_t budget) {
  std::vector<const ClassifiedTable*> tables = sharding_schema.with_role(TableRole::tenant);
  std::erase_if(tables, [](const ClassifiedTable* table) { return table->bytes == 0; });
  std::int64_t bytes = 0;
  for (const ClassifiedTable* table : tables) {
    bytes += table->bytes;
  }
  std::vector<std::string> queries;
  for (std::size_t i = 0; i < tables.size(); ++i) {
    const std::string query =
        build_size_query(sharding_schema, *tables[i], get_sample_fraction(budget, bytes));
    if (i % kTablesPerQuery == 0) {
      queries.push_back(query);
    } else {
      queries.back() += " UNION ALL " + query;
    }
  }
  return queries;
}

// Sampling noise would make a plan move the tenants that happened to be sampled. So all tenants
// whose estimate is indistinguishable from zero share their total evenly.
std::vector<TenantSize> compute_sizes(const std::vector<Tally>& tallies) {
  double pooled = 0;
  double pooled_variance = 0;
  double sharers = 0;
  for (const Tally& tally : tallies) {
    if (tally.is_noise()) {
      pooled += tally.sampled;
      pooled_variance += tally.variance;
      ++sharers;
    }
  }
  std::vector<TenantSize> sizes;
  sizes.reserve(tallies.size());
  for (const Tally& tally : tallies) {
    sizes.push_back(tally.is_noise() ? TenantSize{tally.counted + pooled / sharers,
                                                  2 * std::sqrt(std::max(pooled_variance / sharers,
                                                                         tally.variance)),
                                                  tally.covariance}
                                     : TenantSize{tally.counted + tally.sampled,
                                                  2 * std::sqrt(tally.variance), tally.covariance});
  }
  return sizes;
}

}  // namespace

std::vector<TenantSize> measure_sizes(Session& shard, const ShardingSchema& sharding_schema,
                                      const Tenants& tenants, std::int64_t budget) {
  std::vector<Tally> tallies(tenants.size());
  for (const std::string& query : build_size_queries(sharding_schema, budget)) {
    for (const Row& row :
         shard.run(fmt::format("SELECT owner, sum(counted), sum(sampled), sum(variance), "
                               "sum(covariance) FROM ({}) "
                               "parts(owner, counted, sampled, variance, covariance) "
                               "WHERE owner IS NOT NULL GROUP BY 1",
                               query))) {
      const TenantId tenant{row.text(0)};
      const auto found = std::lower_bound(tenants.begin(), tenants.end(), tenant);
      if (found != tenants.end() && *found == tenant) {
        Tally& tally = tallies[static_cast<std::size_t>(found - tenants.begin())];
        tally.counted += row.real(1);
        tally.sampled += row.real(2);
        tally.variance += row.real(3);
        tally.covariance += row.real(4);
      }
    }
  }
  return compute_sizes(tallies);
}

}  // namespace pgreshard

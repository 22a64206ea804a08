#include "planner/keys/key_spread.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/ownership/scope.hpp"
#include "core/util/sql_text.hpp"
#include "planner/sql/key_spread.hpp"
#include "planner/statistics/table_sample.hpp"

namespace pgreshard {
namespace {

constexpr std::int64_t kOrderSample = 4 * kMegabyte;
constexpr double kRisingCorrelation = 0.9;

// Rows lie roughly in the order in which they were written. The largest table shows it best.
bool is_increasing_over_time(Session& session, const ShardingSchema& sharding_schema) {
  const ClassifiedTable& table = *std::ranges::max_element(
      sharding_schema.tables, {},
      [](const auto& each) { return each.tenant_column.empty() ? -1 : each.bytes; });
  constexpr std::string_view kNoOrder = "42883";
  try {
    return session
               .run(fmt::format(
                   "SELECT corr(place, rank) FROM (SELECT place, rank() OVER (ORDER BY value) FROM "
                   "(SELECT row_number() OVER (), t.{0} FROM {1} WHERE t.{0} IS NOT NULL) "
                   "stored(place, value)) pgreshard_ranks",
                   quote_name(table.tenant_column),
                   plan_table_sample(table, get_sample_fraction(kOrderSample, table.bytes)).from))
               .front()
               .real(0) >= kRisingCorrelation;
  } catch (const SqlError& error) {
    if (!error.is(kNoOrder)) {
      throw;
    }
    return false;
  }
}

}  // namespace

KeySpread measure_spread(Session& session, const ShardingSchema& sharding_schema, int shards,
                         std::int64_t budget) {
  const std::vector<const ClassifiedTable*> tables = sharding_schema.with_role(TableRole::tenant);
  std::int64_t bytes = 0;
  for (const ClassifiedTable* table : tables) {
    bytes += table->bytes;
  }
  KeySpread spread{.rises = is_increasing_over_time(session, sharding_schema)};
  std::vector<std::string> parts;
  for (const ClassifiedTable* table : tables) {
    const TableSample sample = plan_table_sample(*table, get_sample_fraction(budget, bytes));
    spread.is_sampled = spread.is_sampled || sample.share < 1;
    parts.push_back(fmt::format(
        "SELECT ({}) COLLATE \"C\", count(*)::float8 / {} FROM {} GROUP BY 1",
        build_owner_expression(sharding_schema, *table, "t"), sample.share, sample.from));
  }
  const Rows found =
      session.query(fmt::format(fmt::runtime(sql::key_spread), fmt::join(parts, " UNION ALL ")),
                    {std::to_string(shards)});
  spread.values = found.front().integer(0);
  spread.largest_share = found.front().real(1);
  spread.null_share = found.front().real(2);
  spread.hashed_skew = found.front().real(3) * shards;
  spread.least_skew = std::max(spread.largest_share * shards, 1.0);
  return spread;
}

std::optional<double> largest_write_share(Session& session, const ShardingSchema& sharding_schema,
                                          const WriteSample& sample) {
  double total = 0;
  double largest = 0;
  for (const auto& [value, rate] : sample.compute_tenant_rates(session, sharding_schema)) {
    total += rate;
    largest = std::max(largest, rate);
  }
  return total > 0 ? std::optional(largest / total) : std::nullopt;
}

}  // namespace pgreshard

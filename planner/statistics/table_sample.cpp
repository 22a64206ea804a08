#include "planner/statistics/table_sample.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/util/units.hpp"

namespace pgreshard {

TableSample plan_table_sample(const Table& table, double share) {
  constexpr std::int64_t kMinSample = kMegabyte;
  share = std::max(share, get_sample_fraction(kMinSample, table.bytes));
  return {share, share < 1 ? fmt::format("{} t TABLESAMPLE SYSTEM ({}) REPEATABLE (0)",
                                         table.relation(), share * 100)
                           : table.relation() + " t"};
}

double get_sample_fraction(std::int64_t budget, std::int64_t bytes) {
  return bytes <= budget ? 1 : static_cast<double>(budget) / static_cast<double>(bytes);
}

}  // namespace pgreshard

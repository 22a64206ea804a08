#pragma once

#include <cstdint>
#include <string>

#include "core/model/table.hpp"

namespace pgreshard {

// Some of a table's pages, each taken with the same chance, and the same ones every time.
struct TableSample {
  double share = 1;
  std::string from;  // what follows FROM; the rows are called `t`
};

// `share` is the fraction that the caller's budget allows; a small table is read entirely anyway.
TableSample plan_table_sample(const Table& table, double share);

// The share of `bytes` that is within `budget`.
double get_sample_fraction(std::int64_t budget, std::int64_t bytes);

}  // namespace pgreshard

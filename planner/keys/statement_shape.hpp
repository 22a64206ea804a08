#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/ownership/sharding_schema.hpp"

namespace pgreshard {

// What a statement's plan says about the rows that it can touch.
struct StatementShape {
  struct Use {
    QualifiedName table;
    std::string alias;
    bool is_insert = false;
  };
  // Each side is "alias.column", or kGivenValue for any parameter or constant.
  struct Equality {
    std::string left;
    std::string right;
    bool is_indexed = false;
  };
  static constexpr const char* kGivenValue = "$";

  std::vector<Use> uses;
  std::vector<Equality> equalities;  // those that no OR weakens
  bool has_order = false;
  bool needs_sort = false;
};

// `plan` is from EXPLAIN (VERBOSE, FORMAT JSON). Relations that are none of `tables` are left out.
StatementShape parse_statement_shape(const std::string& statement, const std::string& plan,
                                     const std::vector<Table>& tables);

// How a statement would be routed if the schema's tenant column were the partition key.
struct StatementFit {
  enum class Reach {
    one_shard,    // it names one value of the key for each covered table
    every_shard,  // it does not
    uncovered,    // the key covers none of its tables
  };
  Reach reach = Reach::uncovered;
  // Whether an index gives its rows in order within the key; only for one shard and an ORDER BY.
  std::optional<bool> sorts_by_index;
};

StatementFit evaluate_statement_fit(const StatementShape& shape,
                                    const ShardingSchema& sharding_schema);

}  // namespace pgreshard

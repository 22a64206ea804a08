#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/model/key_set.hpp"
#include "core/ownership/sharding_schema.hpp"
#include "operations/sampling/transaction_classifier.hpp"

// The columns that a write sample reads of each table. It keeps no other value of a row.
namespace pgreshard {

struct SampledPath : OwnerPath {
  std::vector<std::string> input_columns;  // those that the join and the condition read
  std::optional<TenantId> split_tenant;    // if set, the path gives only this tenant's buckets
};

struct SampledTable {
  std::size_t index = 0;  // into ShardingSchema::tables
  const ClassifiedTable* table = nullptr;
  std::vector<SampledPath> paths;
  std::vector<std::string> owner_columns;  // those that determine a row's owner
  std::vector<std::string> columns;        // all that are read, sorted
  // The column lists by which a row is looked up: by its own later changes, or by its children.
  std::vector<std::vector<std::string>> lookup_keys;
  // Whether the old tuple of an update or delete has all owner_columns.
  bool has_owner_in_identity = false;

  // `row` has a value for each of `columns`.
  [[nodiscard]] const std::optional<std::string>& get_value(const Key& row,
                                                            const std::string& column) const;
  [[nodiscard]] Key get_values(const Key& row, const std::vector<std::string>& names) const;
};

// One for each table of `sharding_schema`, which must outlive them, in the same order.
std::vector<SampledTable> plan_sampled_tables(const ShardingSchema& sharding_schema);

// One change from the stream. Each row has a value for each of SampledTable::columns.
struct SampledChange {
  std::size_t table = 0;
  RowOperation operation = RowOperation::insert;
  // NULL outside the replica identity. For an update that kept the identity, equal to new_row.
  Key old_row;
  Key new_row;
  // False for a delete, and where an owner column is an unchanged TOAST value.
  bool has_new_owner_columns = false;
};

}  // namespace pgreshard

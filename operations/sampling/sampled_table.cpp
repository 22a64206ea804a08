#include "operations/sampling/sampled_table.hpp"

#include <algorithm>

#include "core/ownership/classification/owner_paths.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

template <typename Item>
void sort_and_deduplicate(std::vector<Item>& items) {
  std::sort(items.begin(), items.end());
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

std::string to_ascii_lower_case(std::string text) {
  for (char& character : text) {
    if (character >= 'A' && character <= 'Z') {
      character = static_cast<char>(character - 'A' + 'a');
    }
  }
  return text;
}

SampledPath plan_sampled_path(const Table& table, const OwnerPath& path,
                              const std::optional<TenantId>& split_tenant) {
  SampledPath sampled{path, path.columns, split_tenant};
  // A substring search can only find too many columns, which costs memory but changes no result.
  const std::string folded_condition = to_ascii_lower_case(path.condition);
  for (const std::string& column : table.stored_columns()) {
    if (folded_condition.contains(column) || path.condition.contains(quote_name(column))) {
      sampled.input_columns.push_back(column);
    }
  }
  sort_and_deduplicate(sampled.input_columns);
  return sampled;
}

void plan_owner_columns(SampledTable& sampled) {
  const ClassifiedTable& table = *sampled.table;
  if (table.paths.empty()) {
    sampled.owner_columns.push_back(table.tenant_column);
  }
  for (const OwnerPath& path : table.paths) {
    sampled.paths.push_back(plan_sampled_path(table, path, std::nullopt));
  }
  for (const Bucketing& bucketing : table.bucketings) {
    if (bucketing.path) {
      sampled.paths.push_back(plan_sampled_path(table, *bucketing.path, bucketing.tenant));
    } else {
      sampled.owner_columns.push_back(bucketing.key_column);
    }
  }
  for (const SampledPath& path : sampled.paths) {
    sampled.owner_columns.append_range(path.input_columns);
  }
  sampled.has_owner_in_identity =
      table.key.empty() || contains_all(table.key, sampled.owner_columns) ||
      std::ranges::all_of(table.leaves,
                          [](const Leaf& leaf) { return leaf.replica_identity == 'f'; });
  if (!sampled.has_owner_in_identity) {
    sampled.lookup_keys.push_back(table.key);
  }
}

void plan_read_columns(SampledTable& sampled) {
  sort_and_deduplicate(sampled.lookup_keys);
  sampled.columns = sampled.owner_columns;
  sampled.columns.append_range(sampled.table->key);
  if (!sampled.table->tenant_column.empty()) {
    sampled.columns.push_back(sampled.table->tenant_column);
  }
  for (const std::vector<std::string>& key : sampled.lookup_keys) {
    sampled.columns.append_range(key);
  }
  for (const ForeignKey& key : sampled.table->foreign_keys) {
    if (key.on_delete == ReferentialAction::set_null ||
        key.on_update == ReferentialAction::set_null) {
      sampled.columns.append_range(key.columns);
    }
  }
  sort_and_deduplicate(sampled.columns);
}

}  // namespace

const std::optional<std::string>& SampledTable::get_value(const Key& row,
                                                          const std::string& column) const {
  const auto found = std::lower_bound(columns.begin(), columns.end(), column);
  return row.at(static_cast<std::size_t>(found - columns.begin()));
}

Key SampledTable::get_values(const Key& row, const std::vector<std::string>& names) const {
  Key values;
  values.reserve(names.size());
  for (const std::string& name : names) {
    values.push_back(get_value(row, name));
  }
  return values;
}

std::vector<SampledTable> plan_sampled_tables(const ShardingSchema& sharding_schema) {
  std::vector<SampledTable> tables;
  for (const ClassifiedTable& table : sharding_schema.tables) {
    SampledTable& sampled = tables.emplace_back(tables.size(), &table);
    if (table.role == TableRole::tenant) {
      plan_owner_columns(sampled);
    }
  }
  for (const SampledTable& sampled : tables) {
    for (const SampledPath& path : sampled.paths) {
      tables.at(path.parent).lookup_keys.push_back(path.parent_columns);
    }
  }
  std::ranges::for_each(tables, plan_read_columns);
  return tables;
}

}  // namespace pgreshard

#include "operations/sampling/owner_resolver.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace pgreshard {
namespace {

constexpr std::size_t kMaxOwnerCacheBytes = 64 * kMegabyte;
constexpr std::size_t kOwnerCacheEntryOverhead = 128;

bool has_null_value(const Key& values) {
  return std::ranges::any_of(values, [](const auto& value) { return !value.has_value(); });
}

// Text from PostgreSQL has no zero byte, so the separator is unambiguous.
std::string encode_cache_key(std::size_t table, const std::vector<std::string>& columns,
                             const Key& values) {
  std::string encoded = std::to_string(table);
  for (std::size_t i = 0; i < columns.size(); ++i) {
    encoded.append(1, '\0').append(columns[i]).append(1, '\0').append(values[i].value_or(""));
  }
  return encoded;
}

bool does_path_apply(const SampledTable& table, const SampledPath& path, const Key& row) {
  return (!path.split_tenant ||
          table.get_value(row, table.table->tenant_column) == path.split_tenant->text) &&
         !has_null_value(table.get_values(row, path.columns));
}

RowOwner get_null_tenant_owner(NullTenantRule rule) {
  switch (rule) {
    case NullTenantRule::reference:
      return {RowOwner::Kind::reference};
    case NullTenantRule::local:
      return {RowOwner::Kind::local};
    default:
      return {RowOwner::Kind::none};
  }
}

// For a table with a tenant column. Ignores the buckets that a parent determines.
RowOwner read_owner_from_columns(const SampledTable& table, const Key& row) {
  const std::optional<std::string>& tenant = table.get_value(row, table.table->tenant_column);
  if (!tenant) {
    return get_null_tenant_owner(table.table->nulls);
  }
  for (const Bucketing& bucketing : table.table->bucketings) {
    if (!bucketing.path && bucketing.tenant.text == *tenant) {
      const std::string key = table.get_value(row, bucketing.key_column).value_or("");
      return {RowOwner::Kind::tenant,
              format_bucket_name(bucketing.tenant, compute_bucket(key, bucketing.buckets))};
    }
  }
  return {RowOwner::Kind::tenant, {*tenant}};
}

template <typename Find>
void fill_lookups(std::map<Key, OwnerLookup>& lookups, const Find& find) {
  if (lookups.empty()) {
    return;
  }
  std::vector<OwnerLookup> results = find(lookups | std::views::keys | std::ranges::to<Keys>());
  for (auto&& [lookup, result] : std::views::zip(lookups | std::views::values, results)) {
    lookup = std::move(result);
  }
}

}  // namespace

void OwnerResolver::prefetch(OwnerSnapshot& snapshot, const std::vector<TransactionChunk>& batch) {
  lookups_.clear();
  for (const SampledTable& table : tables_) {
    lookups_.push_back({.parents = std::vector<Lookups>(table.paths.size())});
  }
  for (const TransactionChunk& chunk : batch) {
    for (const SampledChange& change : chunk.changes) {
      request_lookups(change);
    }
  }
  for (const SampledTable& table : tables_) {
    TableLookups& lookups = lookups_[table.index];
    fill_lookups(lookups.rows,
                 [&](const Keys& keys) { return snapshot.find_row_owners(table, keys); });
    for (std::size_t i = 0; i < table.paths.size(); ++i) {
      fill_lookups(lookups.parents[i], [&](const Keys& rows) {
        return snapshot.find_parent_owners(table, table.paths[i], rows);
      });
    }
  }
}

void OwnerResolver::request_lookups(const SampledChange& change) {
  const SampledTable& table = tables_[change.table];
  if (table.table->role != TableRole::tenant) {
    return;
  }
  if (change.has_new_owner_columns) {
    request_parents(table, change.new_row);
  }
  if (change.operation == RowOperation::insert) {
    return;
  }
  if (table.has_owner_in_identity) {
    request_parents(table, change.old_row);
    return;
  }
  Key key = table.get_values(change.old_row, table.table->key);
  if (find_cached_owner(table.index, table.table->key, key) == nullptr) {
    lookups_[table.index].rows.try_emplace(std::move(key));
  }
}

void OwnerResolver::request_parents(const SampledTable& table, const Key& row) {
  for (std::size_t i = 0; i < table.paths.size(); ++i) {
    if (does_path_apply(table, table.paths[i], row)) {
      lookups_[table.index].parents[i].try_emplace(
          table.get_values(row, table.paths[i].input_columns));
    }
  }
}

std::vector<std::vector<RowOwner>> OwnerResolver::resolve(const TransactionChunk& chunk) {
  is_chunk_partial_ = !chunk.is_first || !chunk.is_last;
  // Parent tables come first, because a transaction can write a row before the row that owns it.
  std::vector<std::size_t> order(chunk.changes.size());
  std::ranges::iota(order, 0UZ);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return chunk.changes[i].table; });
  std::vector<std::vector<RowOwner>> owners(order.size());
  for (const std::size_t i : order) {
    owners[i] = resolve_change(chunk.changes[i], chunk.transaction_id);
  }
  return owners;
}

std::vector<RowOwner> OwnerResolver::resolve_change(const SampledChange& change,
                                                    std::uint32_t transaction_id) {
  const SampledTable& table = tables_[change.table];
  if (table.table->role == TableRole::reference) {
    // A path that ends at the tenant table leads to a tenant, also if that is a reference table.
    if (!table.table->tenant_column.empty() && change.has_new_owner_columns) {
      cache_owner(table, change.new_row,
                  {read_owner_from_columns(table, change.new_row), transaction_id});
    }
    return {{RowOwner::Kind::reference}};
  }
  if (table.table->role != TableRole::tenant) {
    return {};
  }
  std::vector<RowOwner> old_owners;
  if (change.operation != RowOperation::insert) {
    old_owners = find_old_owners(table, change.old_row);
  }
  if (!change.has_new_owner_columns) {
    return old_owners;
  }
  std::vector<RowOwner> owners = compute_owners(table, change.new_row);
  cache_owner(table, change.new_row, {owners.front(), transaction_id});
  // A row that had no owner is reported by the transaction that wrote it so.
  for (RowOwner& owner : old_owners) {
    if (owner.kind > RowOwner::Kind::unknown && !std::ranges::contains(owners, owner)) {
      owner_changes_[{table.index, owner.part}] = transaction_id;
      owners.push_back(std::move(owner));
    }
  }
  return owners;
}

std::vector<RowOwner> OwnerResolver::find_old_owners(const SampledTable& table,
                                                     const Key& row) const {
  if (table.has_owner_in_identity) {
    return compute_owners(table, row);
  }
  const Key key = table.get_values(row, table.table->key);
  if (const RowOwner* cached = find_cached_owner(table.index, table.table->key, key)) {
    return {discard_stale_owner(table.index, *cached)};
  }
  return {discard_stale_owner(table.index,
                              lookups_[table.index].rows.at(key).owner.value_or(RowOwner{}))};
}

// Never empty.
std::vector<RowOwner> OwnerResolver::compute_owners(const SampledTable& table,
                                                    const Key& row) const {
  std::vector<RowOwner> owners;
  for (std::size_t i = 0; i < table.paths.size(); ++i) {
    if (does_path_apply(table, table.paths[i], row)) {
      owners.push_back(follow_path(table, i, row));
    }
  }
  if (owners.empty()) {
    return {table.table->paths.empty() ? read_owner_from_columns(table, row)
                                       : RowOwner{RowOwner::Kind::none}};
  }
  const RowOwner::Kind kind = std::ranges::max_element(owners, {}, &RowOwner::kind)->kind;
  std::erase_if(owners, [&](const RowOwner& owner) { return owner.kind != kind; });
  return owners;
}

RowOwner OwnerResolver::follow_path(const SampledTable& table, std::size_t path_index,
                                    const Key& row) const {
  const SampledPath& path = table.paths[path_index];
  const OwnerLookup& lookup =
      lookups_[table.index].parents[path_index].at(table.get_values(row, path.input_columns));
  if (!lookup.is_applicable) {
    return {RowOwner::Kind::none};
  }
  if (const RowOwner* cached = find_cached_owner(path.parent, path.parent_columns,
                                                 table.get_values(row, path.columns))) {
    return discard_stale_owner(path.parent, *cached);
  }
  if (lookup.owner) {
    return discard_stale_owner(path.parent, *lookup.owner);
  }
  const bool may_have_parent = path.enforced || is_chunk_partial_ || overflow_snapshot_count_ > 0;
  return {may_have_parent ? RowOwner::Kind::unknown : RowOwner::Kind::none};
}

RowOwner OwnerResolver::discard_stale_owner(std::size_t table, const RowOwner& owner) const {
  const auto has_changed_owner = [&](const SampledPath& path) {
    return owner_changes_.contains({path.parent, owner.part}) ||
           discard_stale_owner(path.parent, owner) != owner;
  };
  return !owner_changes_.empty() && std::ranges::any_of(tables_[table].paths, has_changed_owner)
             ? RowOwner{}
             : owner;
}

const RowOwner* OwnerResolver::find_cached_owner(std::size_t table,
                                                 const std::vector<std::string>& columns,
                                                 const Key& values) const {
  const auto found = cache_.find(encode_cache_key(table, columns, values));
  return found == cache_.end() ? nullptr : &found->second.owner;
}

// A deleted row stays in the cache, because the deletes of its children can follow.
void OwnerResolver::cache_owner(const SampledTable& table, const Key& row,
                                const CachedOwner& owner) {
  for (const std::vector<std::string>& columns : table.lookup_keys) {
    const Key values = table.get_values(row, columns);
    if (has_null_value(values)) {
      continue;
    }
    std::string key = encode_cache_key(table.index, columns, values);
    if (const auto found = cache_.find(key); found != cache_.end()) {
      found->second = owner;
    } else if (cache_bytes_ < kMaxOwnerCacheBytes) {
      cache_bytes_ += key.size() + kOwnerCacheEntryOverhead;
      cache_.emplace(std::move(key), owner);
    } else {
      // The next snapshot may have been taken before this transaction committed.
      overflow_snapshot_count_ = 2;
    }
  }
}

void OwnerResolver::evict_visible_rows(const Visibility& visibility) {
  std::erase_if(cache_, [&](const auto& entry) {
    const bool is_visible = visibility.shows(entry.second.transaction_id);
    cache_bytes_ -= is_visible ? entry.first.size() + kOwnerCacheEntryOverhead : 0;
    return is_visible;
  });
  std::erase_if(owner_changes_, [&](const auto& entry) { return visibility.shows(entry.second); });
  overflow_snapshot_count_ = std::max(overflow_snapshot_count_ - 1, 0);
}

}  // namespace pgreshard

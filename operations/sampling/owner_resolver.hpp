#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "operations/sampling/owner_snapshot.hpp"

namespace pgreshard {

// Consecutive changes of one transaction: all of them, unless it is larger than a batch.
struct TransactionChunk {
  std::uint32_t transaction_id = 0;
  std::vector<SampledChange> changes;
  bool is_first = true;
  bool is_last = false;
};

// Finds the owners of changed rows at the time of their transaction. The stream alone cannot: a
// delete has only the replica identity, and a child row has only its parent's key. So this combines
// a snapshot that precedes the changes with a cache of the rows that the stream has delivered
// since.
class OwnerResolver {
 public:
  // `tables` must outlive it.
  explicit OwnerResolver(const std::vector<SampledTable>& tables) : tables_(tables) {}

  // Looks up what resolve() needs for `batch`, with one statement for each table and path.
  // `snapshot` must not show any transaction of `batch`.
  void prefetch(OwnerSnapshot& snapshot, const std::vector<TransactionChunk>& batch);
  // The owners of each change of `chunk`. Call it for each chunk of the last batch, in order.
  std::vector<std::vector<RowOwner>> resolve(const TransactionChunk& chunk);
  // Evicts the cached rows that the next prefetch() will find in a snapshot with this `visibility`.
  void evict_visible_rows(const Visibility& visibility);

 private:
  struct CachedOwner {
    RowOwner owner;
    std::uint32_t transaction_id = 0;
  };
  using Lookups = std::map<Key, OwnerLookup>;
  struct TableLookups {
    Lookups rows;                  // by the table's key
    std::vector<Lookups> parents;  // for each path, by its input_columns
  };

  void request_lookups(const SampledChange& change);
  void request_parents(const SampledTable& table, const Key& row);
  std::vector<RowOwner> resolve_change(const SampledChange& change, std::uint32_t transaction_id);
  [[nodiscard]] std::vector<RowOwner> find_old_owners(const SampledTable& table,
                                                      const Key& row) const;
  [[nodiscard]] std::vector<RowOwner> compute_owners(const SampledTable& table,
                                                     const Key& row) const;
  [[nodiscard]] RowOwner follow_path(const SampledTable& table, std::size_t path_index,
                                     const Key& row) const;
  [[nodiscard]] const RowOwner* find_cached_owner(std::size_t table,
                                                  const std::vector<std::string>& columns,
                                                  const Key& values) const;
  // The result has Kind::unknown if `owner` of a row of `table` may be outdated, because a row of
  // an ancestor table has since left that owner.
  [[nodiscard]] RowOwner discard_stale_owner(std::size_t table, const RowOwner& owner) const;
  void cache_owner(const SampledTable& table, const Key& row, const CachedOwner& owner);

  const std::vector<SampledTable>& tables_;
  std::vector<TableLookups> lookups_;
  std::unordered_map<std::string, CachedOwner> cache_;
  std::size_t cache_bytes_ = 0;
  // For each table and previous owner, the last transaction that changed the owner of a row.
  std::map<std::pair<std::size_t, TenantId>, std::uint32_t> owner_changes_;
  // While either holds, a parent that is not found may exist all the same.
  bool is_chunk_partial_ = false;
  int overflow_snapshot_count_ = 0;  // how many snapshots may still lack a row that was not cached
};

}  // namespace pgreshard

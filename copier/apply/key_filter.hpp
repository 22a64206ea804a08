#pragma once

#include <optional>
#include <string>
#include <vector>

#include "copier/apply/bloom_filter.hpp"
#include "core/model/key_set.hpp"
#include "core/ownership/scope.hpp"
#include "core/postgres/connection/session.hpp"
#include "core/postgres/replication/pgoutput.hpp"

namespace pgreshard {

// The keys that a complete copy may hold, so that replay can drop other tenants' changes where the
// stream does not name their tenant. A key set is the values of some columns in the copy's rows of
// one table: its identity, or the columns that a child joins.
//
// Invariant: a loaded set has the values of every copied row, and may have others. So each row that
// enters the copy must be inserted, and clear() must be called if rows enter it any other way than
// by replay.
//
// A set is loaded only after it was needed often enough to pay for the query. Until then, and if it
// exceeds the filter's capacity, it may contain any key.
class KeyFilter {
 public:
  using SetId = std::size_t;

  // Both return nullopt unless equal values always have equal text.
  std::optional<SetId> add_identity_set(const ClassifiedTable& table);
  std::optional<SetId> add_parent_set(const ClassifiedTable& child, const OwnerPath& path,
                                      const ClassifiedTable& parent);

  [[nodiscard]] bool may_contain(SetId set, const pgoutput::Fields& key);
  void insert(SetId set, const pgoutput::Fields& key);
  // Does nothing unless these columns of `table` are a loaded set.
  void insert(const ClassifiedTable& table, const std::vector<std::string>& columns,
              const Keys& keys);

  [[nodiscard]] bool needs_load() const { return needs_load_; }
  // Precondition: every write of replay to `destination` is committed. The caller must then insert
  // the keys that it has not written yet.
  void load(Session& destination, const Scope& scope);
  void clear();

 private:
  static constexpr std::size_t kInitialLoadThreshold = 256;

  struct KeySet {
    const ClassifiedTable* table;
    std::vector<std::string> columns;
    bool is_loaded = false;
    std::size_t lookup_count = 0;  // while it is not loaded
    std::size_t load_threshold = kInitialLoadThreshold;
  };

  [[nodiscard]] std::optional<SetId> find_set(const ClassifiedTable& table,
                                              const std::vector<std::string>& columns) const;
  SetId add_set(const ClassifiedTable& table, const std::vector<std::string>& columns);
  bool try_load(SetId id, Session& destination, const Scope& scope);
  void insert_keys(SetId set, const Keys& keys);

  std::vector<KeySet> sets_;
  BloomFilter hashes_;
  bool needs_load_ = false;
};

}  // namespace pgreshard

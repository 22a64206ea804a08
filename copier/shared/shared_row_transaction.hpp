#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "core/model/ids.hpp"
#include "core/model/key_set.hpp"
#include "core/ownership/sharding_schema.hpp"
#include "core/util/units.hpp"

namespace pgreshard {

// A larger transaction, or a longer queue, is replaced by a comparison of its tables.
inline constexpr std::size_t kMaxSharedRowBytes = 32 * kMegabyte;

struct SharedRowChange {
  const ClassifiedTable* table = nullptr;
  Key key;
  // The stored columns of an inserted or updated row. Without them, the row must be fetched.
  std::optional<Key> row;
  bool is_insertion = false;
};

// What one transaction on the origin did to a set of shared rows.
struct SharedRowTransaction {
  std::uint32_t id = 0;
  Lsn commit;
  Deadline received_at;
  std::vector<SharedRowChange> changes;
  std::set<const ClassifiedTable*> tables_to_compare;  // whose changes are not all known
  bool needs_sync_point = false;  // unless set, `changes` has every row, and that is all to apply
  std::size_t byte_count = sizeof(SharedRowTransaction);
};
using SharedRowTransactions = std::vector<std::shared_ptr<const SharedRowTransaction>>;

}  // namespace pgreshard

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "copier/shared/shared_copy_state.hpp"

namespace pgreshard {

// One shard's copy of a set of shared rows.
struct SharedCopyStatus {
  std::string shard;
  std::string set_name;
  std::optional<SharedCopyState> state;  // nullopt if no stream has written it yet
};

struct SharedRowStatus {
  bool has_reference_writes = false;  // on home, since `install`
  std::vector<SharedCopyStatus> copies;
  Problems conflicts;

  void add(SharedRowStatus other);
  // The conflicts, and each copy of the reference rows that is stale.
  [[nodiscard]] Problems list_problems(bool has_workers) const;
};

// What one shard knows. Empty if it is not installed.
SharedRowStatus read_shared_row_status(Session& shard, bool has_reference_rows);

}  // namespace pgreshard

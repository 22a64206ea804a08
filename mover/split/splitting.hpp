#pragma once

#include <map>

#include "core/directory/directory.hpp"
#include "core/model/split.hpp"

// Splits and merges tenants. Neither operation copies a row: moves of the buckets do that.
namespace pgreshard {

struct SplitPlan {
  Split split;
  bool is_new = false;
  std::string base_shard;
  // For each bucket: its current shard, and its target shard.
  std::vector<std::string> present;
  std::vector<std::string> expected;

  // Takes one of those two.
  [[nodiscard]] std::map<std::string, Tenants> group_buckets_by_shard(
      const std::vector<std::string>& bucket_shards) const;
};

struct SplitRequest {
  TenantId tenant;
  std::string by;   // "events.user_id", as in SQL
  int buckets = 0;  // 0: as it has, or the default
  std::vector<std::string> shards;
};

// Read-only. Throws PreconditionError with every problem found.
SplitPlan plan_split(const Config& config, Directory& directory, const SplitRequest& request);

// Gives the buckets their routes, guards and fences, on the shard where the tenant is.
void split_in_place(const Config& config, Directory& directory, const Split& split);

// Merges the split tenants of `parts` that are entirely on one shard and have no live move.
void merge_colocated_splits(const Config& config, Directory& directory, const Tenants& parts);

// Finishes the splits and merges that an earlier process left incomplete.
void finish_pending_splits(const Config& config, Directory& directory);

// Gives one shard's fences and guards the splits that the directory has.
void align_splits(const Config& config, Directory& directory, const std::string& shard);

}  // namespace pgreshard

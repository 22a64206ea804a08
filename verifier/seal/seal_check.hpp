#pragma once

#include <map>
#include <string>

#include "core/util/errors.hpp"
#include "verifier/seal/seal.hpp"

namespace pgreshard {

struct SealedCopy {
  TenantSums sums;
  std::string snapshot;  // pg_snapshot, as of which the sums were taken
};

// Compares the old copies on a shard with their seals, which all have this shape. Gives one problem
// for each tenant whose copy has changed, or can no longer be compared; its object is the tenant.
Problems compare_with_seals(SessionPool& shard, const Scope& scope, const SealShape& shape,
                            const std::map<TenantId, SealedCopy>& seals, const Config& config);

}  // namespace pgreshard

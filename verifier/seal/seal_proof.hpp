#pragma once

#include <functional>
#include <map>
#include <string>

#include "core/config/config.hpp"
#include "core/ownership/scope.hpp"
#include "core/postgres/connection/session_pool.hpp"

// Comparisons of an old copy with the tenant's new shard, which decide whether it may be sealed.
// Take the seal's sums first: a write before that scan is then found here, and a later one by the
// seal.
namespace pgreshard {

// For each tenant that fails a comparison, the tables and some keys.
using CopyDiscrepancies = std::map<TenantId, std::string>;

// Requires equal rows. Reads `owner` in the exported `snapshot`, or in the present if it is empty.
CopyDiscrepancies find_unequal_copies(const Config& config, const Scope& scope, SessionPool& owner,
                                      SessionPool& old_shard, const std::string& snapshot);

// Requires that `owner` has an equal row for each row of `tables` in the old copy that meets the
// condition on `t` from `build_condition`.
CopyDiscrepancies find_rows_missing_on_owner(
    const Config& config, const Scope& scope, const std::vector<const ClassifiedTable*>& tables,
    SessionPool& owner, SessionPool& old_shard,
    const std::function<std::string(const ClassifiedTable&)>& build_condition);

// For copies that were equal at the cutover. Allows only the differences that writes on `owner`
// explain: each row that `owner` has not written since its guard opened must be equal in the old
// copy, and no other row there may have been written since the old shard's guard closed.
CopyDiscrepancies find_writes_since_cutover(const Config& config, const Scope& scope,
                                            SessionPool& owner, SessionPool& old_shard);

}  // namespace pgreshard

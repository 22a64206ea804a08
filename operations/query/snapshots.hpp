#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/directory/directory.hpp"
#include "operations/query/owned_rows.hpp"
#include "operations/query/query_context.hpp"

namespace pgreshard {

using SnapshotOpener =
    std::function<ShardViews(const std::vector<std::string>& shards, const OwnershipRequest&)>;

// Returns snapshots in which each tenant, or each of `only`, has exactly one owner. The routes
// select the shards, and the guards are authoritative. Retries if a cutover committed between two
// snapshots.
ShardViews take_snapshots(const QueryContext& context, Directory& directory,
                          std::optional<Tenants> only, const SnapshotOpener& open);

}  // namespace pgreshard

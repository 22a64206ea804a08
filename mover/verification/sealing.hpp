#pragma once

#include <functional>
#include <string>

#include "core/directory/moves/moves.hpp"
#include "core/ownership/scope.hpp"
#include "core/postgres/connection/session_pool.hpp"
#include "core/util/errors.hpp"
#include "verifier/seal/seal_proof.hpp"

// The seal of an old copy: its checksums for each tenant, and a mark on the new owner.
namespace pgreshard {

// Seals the scope's rows on the move's source with no comparison, replacing any earlier seal.
// `snapshot` is the exported snapshot of the tenants' last sync point, or is empty for the present,
// which only an operator may accept (`verify --reseal`).
void seal_old_copy(const Config& config, Directory& directory, const Move& move, const Scope& scope,
                   SessionPool& old_shard, const std::string& snapshot);

// Takes the sums of the present rows, and then calls `compare`. Stores a seal for the tenants that
// pass, and a failed seal for the others, whose cause starts with `failure_summary`. A permanent
// SQL error in `compare`, as when the shards' schemas differ, fails them all.
void seal_if_proven(const Config& config, Directory& directory, const Move& move,
                    const Scope& scope, SessionPool& old_shard, const std::string& failure_summary,
                    const std::function<CopyDiscrepancies(const Scope&)>& compare);

// Replaces the tenants' seals with ones that fail every check, and raises their alarms.
void store_failed_seals(Directory& directory, const Move& move, const CopyDiscrepancies& causes);

// The tenants of `scope` whose old copy has no valid seal, or differs from it.
Tenants find_broken_seals(const Config& config, Directory& directory, const Move& move,
                          const Scope& scope, SessionPool& old_shard);

// That each tenant is routed away from the source of `move`, to a shard which has kept its cutover.
// The `object` of each problem is its tenant's id.
Problems check_owners(const Config& config, Directory& directory, const Move& move,
                      const Tenants& tenants);

// What must hold before an old copy is deleted or written to: the route points elsewhere, the owner
// has an open guard and has lost no commits, and (if `compare_rows`) the old copy is as it was
// sealed. The `object` of each problem is its tenant's id.
Problems check_old_copy(const Config& config, Directory& directory, const Move& move,
                        const Scope& scope, SessionPool& old_shard, bool compare_rows);

}  // namespace pgreshard

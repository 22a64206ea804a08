#pragma once

#include "copier/apply/change_set.hpp"
#include "copier/apply/table_replay.hpp"
#include "core/model/key_set.hpp"
#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// Writes a table's reduced changes as three sets: updates, deletions, and a COPY of the inserts.
// No update touches a unique column, so no state on the way can break a constraint. Returns the
// keys that are stale.
Keys apply_changes(Session& destination, const Scope& scope, const TableReplay& replay,
                   const ChangeSet& changes);

// The identities of the rows that apply_changes() would write or delete.
Keys get_applied_keys(const ChangeSet& changes);

// The distinct values that the changed rows have in some columns, except where one is missing.
Keys get_written_values(const TableReplay& replay, const ChangeSet& changes,
                        const std::vector<std::string>& columns);

}  // namespace pgreshard

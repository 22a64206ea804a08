#pragma once

#include <optional>
#include <string>

#include "core/ownership/shared/shared_row_set.hpp"
#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// Rows of a shared table that were deleted, or whose key was updated, with the values of
// get_referenced_columns(). `new_values` are those of the first row, so updates run one at a time.
struct KeyChange {
  const ClassifiedTable* table = nullptr;
  Keys old_values;
  std::optional<Key> new_values;
};

// The rows of this shard's own tenants and tables that a KeyChange affects through one foreign key.
struct AffectedRows {
  const ClassifiedTable* child = nullptr;
  const ForeignKey* key = nullptr;
  ReferentialAction action = ReferentialAction::no_action;
  Keys old_targets;  // the values of key->target_columns
  std::optional<Key> new_target;
  std::string condition;  // on alias `t`, besides that it refers to one of old_targets

  [[nodiscard]] std::string build_condition(const ClassifiedTable& parent) const;
};

// One entry for each foreign key whose target columns change.
std::vector<AffectedRows> list_affected_rows(const SharedRowSet& rows, const KeyChange& change);

// Runs the actions that are not restricting, as the application's own write: its triggers, the
// fence and further foreign keys fire, and deferred constraints are checked. `shard` must be in a
// savepoint, with triggers off; it is left so.
void run_referential_actions(Session& shard, const ClassifiedTable& parent,
                             const std::vector<AffectedRows>& affected);

}  // namespace pgreshard

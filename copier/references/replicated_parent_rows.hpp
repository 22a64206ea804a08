#pragma once

#include "core/model/key_set.hpp"
#include "core/ownership/scope.hpp"
#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// Writes a split tenant's replicated parent rows on a shard whose live buckets may reference them.
// Rows are updated in place, because a foreign key check that finds a deleted row fails even if the
// row is inserted again. Precondition: the destination's session is in a transaction, with triggers
// disabled.
struct ReplicatedParentRows {
  const Scope& scope;
  const ClassifiedTable& table;
  Session& source;
  Session& destination;

  // Returns the `keys` that no longer exist on the source.
  [[nodiscard]] Keys find_deleted_keys(const Keys& keys) const;

  // Upserts the source's rows with these `keys` that meet `condition`. Returns false, with no
  // change, on a constraint conflict.
  [[nodiscard]] bool update(const Keys& keys, const std::string& condition = "true") const;

  // The rows of the scope, called `t`, that have these keys.
  [[nodiscard]] std::string build_key_condition(const Keys& keys) const;
};

// SQL that returns a row if the shard neither owns `base` nor is the destination of its move, and
// takes a lock that keeps this true until the transaction ends.
std::string build_lock_replica_sql(const TenantId& base);

}  // namespace pgreshard

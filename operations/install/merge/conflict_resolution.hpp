#pragma once

#include <vector>

#include "operations/install/merge/reference_merge.hpp"

namespace pgreshard {

// Resolves the decided entries of pgreshard.reference_conflicts. Those with keep = 'shard' are
// written to home in one transaction, so that they may reference each other, and without the
// application's triggers, which have already fired on the shard.
//
// An entry that violates a constraint gets an `error`, and is tried again by the next call. One
// whose home_row is out of date gets the current version, and needs a new decision.
void resolve_conflicts(const ReferenceMerge& merge,
                       const std::vector<const ClassifiedTable*>& tables);

}  // namespace pgreshard

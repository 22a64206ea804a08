#pragma once

#include <string>
#include <vector>

#include "core/model/key_set.hpp"
#include "core/ownership/sharding_schema.hpp"
#include "core/postgres/connection/session.hpp"

// Copying the rows that a PERIOD foreign key refers to. The destination may have some of them
// already, and others with an outdated period, which would overlap the new ones.
namespace pgreshard {

struct TemporalTargets {
  Keys absent_keys;   // of the source's rows that the destination lacks
  Keys deleted_keys;  // of outdated rows; the caller must copy the rows that overlap these too
};

// Compares the rows of `source` that meet `condition` with `destination`, by the temporal key
// `key_columns`. Deletes the outdated rows of a reference table. In any other table they may be the
// destination's own, so it throws a PreconditionError.
TemporalTargets prepare_temporal_targets(Session& source, Session& destination,
                                         const ClassifiedTable& table,
                                         const std::vector<std::string>& key_columns,
                                         const std::string& condition);

}  // namespace pgreshard

#pragma once

#include "operations/install/merge/reference_merge.hpp"

namespace pgreshard {

// Stores each of the shard's reference rows of `table` that home lacks, or has with other values,
// in pgreshard.reference_conflicts. A row that was created on the shard gets keep = 'shard'.
//
// The comparison is made once, unless the table's columns change: a later difference comes from a
// write on home, which is the only writer by then.
void record_conflicts(const ReferenceMerge& merge, const ClassifiedTable& table);

}  // namespace pgreshard

#pragma once

#include "core/directory/directory.hpp"
#include "core/model/split.hpp"

// The stored splits. A split begins and ends while all its parts are on one shard with no live
// move, so the order in which the shards receive it does not matter.
namespace pgreshard {

// Sorted by tenant, in any state.
Splits load_splits(Directory& directory);

enum class SplitState { splitting, split, merging };
Splits load_splits(Directory& directory, SplitState state);

// A key as PostgreSQL prints it. Throws UsageError if it is no value of the split's column.
std::string canonicalize_key(Directory& directory, const Split& split, const std::string& typed);

// Records the split as `splitting`, and routes its buckets to the tenant's shard. False, and
// nothing changes, if the tenant is split already or a move of it has not ended.
bool begin_split(Directory& directory, const Split& split);

// Marks the split as `merging`. False unless its parts are at rest on one shard.
bool begin_merge(Directory& directory, const Split& split);

// Precondition of the first: every shard has the split. Of the second, which deletes it and its
// routes: no shard has it.
void finish_split(Directory& directory, const Split& split);
void finish_merge(Directory& directory, const Split& split);

}  // namespace pgreshard

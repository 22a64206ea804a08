#pragma once

#include "operations/query/parser/select_block.hpp"

namespace pgreshard {

// A source such that the shard which owns one of its rows has all the rows that this one joins.
// Each shard can then run the block's joins alone, from the rows of that source which it owns.
// Null if there is none.
const SelectBlock::Source* find_anchor(const SelectBlock& block,
                                       const ShardingSchema& sharding_schema);

}  // namespace pgreshard

#pragma once

#include <cstdint>
#include <string>

#include "core/util/errors.hpp"
#include "verifier/checksum/copy_pair.hpp"

// The constraints that PostgreSQL does not enforce while triggers are off.
namespace pgreshard {

// Rows of the scope that collide, under a deferrable unique or exclusion constraint, with another
// row of this shard.
Problems check_deferrable_constraints(Session& shard, const Scope& scope);

// Rows of the copy that have a dangling foreign key although the original's do not. Excludes the
// foreign keys within one tenant's rows, which equal checksums already prove.
Problems check_foreign_keys(CopyPair& pair);

// A query for the count and a few keys of the rows `t` that match `condition` and reference
// nothing.
std::string build_dangling_rows_query(const ShardingSchema& sharding_schema,
                                      const ClassifiedTable& table, const ForeignKey& key,
                                      const std::string& condition);

// A query with two columns, for a message: how many rows `t` of `from` ("FROM ... WHERE ...") there
// are, and the keys of a few. It shows no value of a table without a key.
std::string build_count_and_sample_query(const Table& table, const std::string& from);
// "3 rows, such as (id)=(1), (2), (3)", from those two columns.
std::string describe_sample(const Table& table, std::int64_t count, std::string_view keys);

}  // namespace pgreshard

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/config/config.hpp"
#include "core/ownership/scope.hpp"
#include "core/postgres/connection/session_pool.hpp"

// Checksums of an old copy that can be checked again after the application has migrated its schema.
// Each column has a sum of its own, over hashes that also cover the row's key.
namespace pgreshard {

// Raise it when a change here or in row_hash.cpp gives other sums.
inline constexpr int kSealVersion = 1;

struct SealedColumn {
  std::string name;
  int number = 0;  // outlives a change of name
  std::string type;
};

struct SealedTable {
  QualifiedName name;
  std::uint32_t oid = 0;
  std::vector<SealedColumn> columns;
  std::vector<std::size_t> key;  // indexes into `columns`
};
using SealShape = std::vector<SealedTable>;

// The number of rows, then a sum for each column.
using ColumnSums = std::vector<std::uint64_t>;
// By index into the shape. A table in which the tenant has no rows is left out.
// Each of its partitions with rows has an entry too, under a key from make_partition_key(): the
// number of rows, and one sum over all columns. Release 0.2.0 stored none of those.
using TenantSums = std::map<std::size_t, ColumnSums>;

inline constexpr int kPartitionKeyShift = 32;
constexpr std::size_t make_partition_key(std::size_t table_index, std::uint32_t partition_oid) {
  return ((table_index + 1) << kPartitionKeyShift) | partition_oid;
}

// The sharding schema's tenant tables.
SealShape read_shape(Session& shard, const ShardingSchema& sharding_schema);

// How to read a sealed table now.
struct TableReading {
  const ClassifiedTable* table = nullptr;  // null if it was dropped
  std::vector<const Column*> columns;      // null for one that was dropped
  std::vector<const Column*> key;          // empty if part of it was dropped
};

// One for each table of `sealed`. `present` is the sharding schema's own shape.
std::vector<TableReading> match_shape(const SealShape& sealed, const SealShape& present,
                                      const ShardingSchema& sharding_schema);

// A condition on the row `t`: a transaction wrote it that this pg_snapshot does not show.
std::string build_written_since_condition(const std::string& snapshot);
// The same for an SQL expression of that type.
std::string is_written_since_expression(const std::string& expression);

// One scan of each table for all tenants. The sum of a dropped column is 0.
std::map<TenantId, TenantSums> sum_by_tenant(SessionPool& shard, const Scope& scope,
                                             const std::vector<TableReading>& readings,
                                             const Config& config, const std::string& snapshot);

std::string encode_shape(const SealShape& shape);
SealShape decode_shape(const std::string& text);
std::string encode_sums(const TenantSums& sums);
TenantSums decode_sums(const std::string& text);

}  // namespace pgreshard

#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "core/model/ids.hpp"
#include "core/model/key_set.hpp"
#include "core/ownership/shard_ownership.hpp"
#include "operations/query/parser/read_query.hpp"

// Selects the rows of each shard that a query includes, so that it sees every row once. A shard's
// guards are read in the same snapshot as its rows, so they are correct for those rows during any
// cutover.
namespace pgreshard {

struct OwnershipRequest {
  const ReadQuery& query;
  std::string fleet;
  std::optional<Tenants> only;  // whose rows the query needs; by default everybody's
};

// What one shard's snapshot shows.
struct ShardView {
  std::shared_ptr<const ShardingSchema>
      sharding_schema;  // with the names under which we find the shard's tables
  ShardOwnership claims;
  std::map<std::size_t, Keys> referenced_rows;  // by table
  Tenants left_out;                             // whose rows here count elsewhere

  // The condition on the row `t` of the sharding schema's table at that index; empty if all rows
  // count.
  [[nodiscard]] std::string build_owned_rows_condition(std::size_t table_index) const;
};
using ShardViews = std::map<std::string, ShardView>;

// The name under which a session finds one of a shard's tables.
using TableFinder = std::function<QualifiedName(const QualifiedName&)>;

// The tables that read_shard_view() and build_owned_rows_condition() read, besides those of the
// query.
std::set<QualifiedName> list_ownership_tables(const ShardingSchema& sharding_schema,
                                              const ReadQuery& query);

// Refuses a database that is not that shard of the fleet.
ShardView read_shard_view(Session& session, const std::string& shard,
                          const ShardingSchema& sharding_schema, const OwnershipRequest& request,
                          const TableFinder& found_as);

// Gives each tenant to one shard, and fills `left_out`. Returns those that no snapshot shows whole:
// a cutover fell between two snapshots, or the owner is not among these shards.
Tenants resolve_owners(ShardViews& views, const std::optional<Tenants>& only);

}  // namespace pgreshard

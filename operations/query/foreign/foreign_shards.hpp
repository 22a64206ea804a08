#pragma once

#include <set>
#include <string>
#include <vector>

#include "operations/query/owned_rows.hpp"
#include "operations/query/query_context.hpp"

namespace pgreshard {

// The shards as home sees them through postgres_fdw. The foreign tables are temporary, so they can
// neither fall behind a migration nor stand in the way of one.
class ForeignShards {
 public:
  explicit ForeignShards(const QueryContext& context);

  // Opens a read-only transaction on home, which keeps one snapshot of each of these shards.
  ShardViews open(const std::vector<std::string>& shards, const OwnershipRequest& request);

  // The query, with each table as the union of the rows that count on each shard.
  [[nodiscard]] std::string build_query_over(const ShardViews& views) const;

 private:
  [[nodiscard]] QualifiedName found_as(const std::string& shard, const QualifiedName& name) const;
  void link(const std::string& shard);
  [[nodiscard]] std::string build_fleet_rows_query(const ShardViews& views,
                                                   const NamedTable& named) const;

  const QueryContext& context_;
  std::set<QualifiedName> needed_;     // the tables of the query, and all that say who owns a row
  std::set<std::string> linked_;       // the shards that have their foreign tables
  std::set<std::string> sort_unlike_;  // the shards that sort text otherwise than home
};

}  // namespace pgreshard

#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "operations/query/owned_rows.hpp"
#include "operations/query/parser/tenant_filters.hpp"

namespace pgreshard {

// A query as parts that the shards run, and a merge that home runs over their rows.
struct Pushdown {
  struct Part {
    std::string gathered;          // the temporary table on home that takes its rows
    std::string select;            // reads its anchor as `pgreshard_owned`
    std::string anchor;            // as it would follow FROM
    std::size_t anchor_index = 0;  // in the sharding schema

    // `counted` is the condition on the anchor's row `t`, if there is one.
    [[nodiscard]] std::string sql(const std::string& counted) const;
    [[nodiscard]] std::string sql_on(const ShardView& shard) const {
      return sql(shard.build_owned_rows_condition(anchor_index));
    }
  };

  std::vector<Part> parts;
  std::string merge;
  // The tables whose replicated parent rows the parts join to a split tenant's buckets.
  std::set<std::pair<const ClassifiedTable*, TenantId>> replicated_parents;
  std::optional<Tenants> tenants;  // if the parts need only theirs
};

// Creates the temporary tables. Returns nullopt if the query reads a sharded table other than in a
// SelectBlock with an anchor, or if home rejects the rewritten query.
std::optional<Pushdown> plan_pushdown(Session& home, const ShardingSchema& sharding_schema,
                                      const ReadQuery& query, const TenantFilters& expected);

}  // namespace pgreshard

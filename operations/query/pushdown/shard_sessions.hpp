#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "operations/query/owned_rows.hpp"
#include "operations/query/pushdown/pushdown.hpp"
#include "operations/query/query_context.hpp"

namespace pgreshard {

// Our own connections to the shards that a query reads, which all work at once.
class ShardSessions {
 public:
  explicit ShardSessions(const QueryContext& context) : context_(context) {}

  // Takes a snapshot on each of `shards`, and releases any earlier one.
  ShardViews open(const std::vector<std::string>& shards, const OwnershipRequest& request);
  Session& session(const std::string& shard) { return *sessions_.at(shard); }

  // Whether each shard sorts text as home does, and has home's rows in the reference tables that
  // the query reads. If not, it would give another answer than home.
  bool agree_with_home();
  // Whether the replicated parent rows of split tenants are equal on all of their shards.
  bool agree_on_replicated_parents(const Pushdown& plan, const ShardViews& views);

  // Fills the plan's temporary tables on home, and closes the sessions.
  void gather(const Pushdown& plan, const ShardViews& views);

 private:
  void on_each(const std::function<void(const std::string&, std::optional<Session>&)>& work);

  const QueryContext& context_;
  std::map<std::string, std::optional<Session>> sessions_;
};

}  // namespace pgreshard

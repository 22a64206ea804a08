#include "core/ownership/shard_ownership.hpp"

#include <fmt/format.h>

#include "core/util/sql_text.hpp"

namespace pgreshard {

std::optional<Epoch> ShardOwnership::find_epoch(const TenantId& tenant) const {
  if (const auto found = claimed.find(tenant); found != claimed.end()) {
    return found->second;
  }
  return is_home && !disowned.contains(tenant) ? std::optional(Epoch{}) : std::nullopt;
}

ShardOwnership read_shard_ownership(Session& session, const OwnershipQuery& request) {
  const Rows identity =
      session.query(fmt::format("SELECT name = home FROM {} WHERE name = $1 AND fleet = $2",
                                request.table("this_shard")),
                    {request.shard, request.fleet});
  if (identity.empty()) {
    throw PreconditionError(Problem{
        "identity.wrong-shard", "shard " + request.shard,
        "its address leads to a database that is not this shard of this fleet", "correct its url"});
  }
  ShardOwnership claims{identity.front().boolean(0)};
  constexpr std::string_view kClaims = "state IN ('open', 'armed', 'closed')";
  const std::string which =
      request.only ? fmt::format("tenant = ANY ({}) OR has_copy AND NOT {}",
                                 quote_literal(format_array(to_strings(*request.only))), kClaims)
                   : "true";
  for (const Row row :
       session.run(fmt::format("SELECT tenant, {}, route_epoch, has_copy FROM {} WHERE {}", kClaims,
                               request.table("guards"), which))) {
    if (row.boolean(1)) {
      claims.claimed[{row.text(0)}] = {row.integer(2)};
    } else {
      claims.disowned[{row.text(0)}] = row.boolean(3);
    }
  }
  return claims;
}

}  // namespace pgreshard

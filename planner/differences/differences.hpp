#pragma once

#include <string>
#include <vector>

#include "core/util/errors.hpp"
#include "planner/differences/facts.hpp"

// How a shard differs from another in what a schema-only dump omits, or what can drift afterwards.
namespace pgreshard {

struct Difference {
  enum class Type { extra, missing, changed };

  std::string kind;
  std::string name;  // as accept.differences takes it: "locale", "grant.analyst"
  Type type = Type::missing;
  std::string description;
  std::string shard;            // on which `statement` runs
  std::string statement;        // SQL that removes the difference
  bool is_permitted = false;    // our role has the rights for `statement`
  bool is_server_wide = false;  // `statement` affects the server's other databases too
  // Not empty if `statement` has a value that may be secret: what to print in its place.
  std::string printed_statement;
};

// Those that accept.differences does not list, in an order in which their statements can run.
std::vector<Difference> find_differences(const ShardFacts& expected, const ShardFacts& actual,
                                         const AcceptConfig& accept);

// Whether `install` runs its statement. On a shard that `is_unused`, with no tenant and no copy of
// one, it does all that it may. On any other it only adds, and neither builds an index
// nor changes a setting. It never runs a server-wide statement.
bool is_copied_by_install(const Difference& difference, bool is_unused);

// One error for each name and shard, whose remedy ends with "run on SHARD: SQL". It has no secret.
Problems describe_differences(const std::vector<Difference>& differences);

// Compares two installed shards, with one statement on each. If either is home, the remedies change
// the other; otherwise they change `destination`.
Problems compare_move_shards(const Config& config, const ShardingSchema& sharding_schema,
                             Session& source, Session& destination);

}  // namespace pgreshard

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/config/config.hpp"
#include "core/postgres/connection/session.hpp"

// What a shard must have in common with home, apart from its tables' definitions. Each
// planner/sql/fact_*.sql returns rows with the members of Fact, in their order. Only those for
// settings and rows return the last.
namespace pgreshard {

// In the statements, outside quotes, `:database` stands for the database on which they run, and
// `:privileges` for some lines of `value`. An empty statement means that this direction is no
// difference.
struct Fact {
  std::string kind;
  std::string name;  // after the kind and a dot, the name under accept.differences
  std::string key;   // identifies the fact across shards, and describes it in messages
  std::optional<std::string> value;  // compared only if both shards have one
  std::string container;             // compared only if both shards have this Container
  std::string authority;  // the Container that `install` must be able to alter; empty: never
  std::string role;       // that the fact uses or describes
  std::string create_statement;
  std::string alter_statement;  // for another value; if empty, create_statement
  std::string drop_statement;
  // Not empty if create_statement has a value that may be secret: what to print in its place.
  std::string printed_statement;
};

// An object that facts belong to, or a right of our role.
struct Container {
  bool is_alterable = false;
};

struct ShardFacts {
  std::string shard;
  std::string database;                         // as SQL
  std::map<std::string, Container> containers;  // by key, without the ignored ones
  std::vector<Fact> facts;
};

// Whether an `ignore` rule covers `relation`, or without one, all of `schema`.
bool is_ignored_object(const TenancyConfig& tenancy, const std::string& schema,
                       const std::optional<std::string>& relation);

// One statement. `sharding_schema` names the migration ledgers. `is_installed` says whether the
// shard has our tables.
ShardFacts read_shard_facts(Session& shard, const Config& config,
                            const ShardingSchema& sharding_schema, bool is_installed);

}  // namespace pgreshard

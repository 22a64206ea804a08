#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/model/key_set.hpp"
#include "core/ownership/scope.hpp"

namespace pgreshard {

// The prefix of the logical messages that a shared row stream reads.
inline constexpr std::string_view kSharedRowMessagePrefix = "pgreshard_shared";
inline constexpr std::string_view kReferenceRowSetName = "reference";

// Rows that one shard, their origin, writes, and of which other shards keep a copy: home's
// reference rows, or the parent rows of a split tenant's buckets.
struct SharedRowSet {
  std::string name;  // stored; "reference", or "tenant 42"
  Scope scope;
  std::vector<const ClassifiedTable*> tables;  // parents first

  // The split tenant; nullopt for the reference rows.
  [[nodiscard]] std::optional<TenantId> get_base() const;
  [[nodiscard]] const ShardingSchema& get_schema() const { return scope.sharding_schema(); }
  [[nodiscard]] bool contains(const ClassifiedTable& table) const;
  // A condition on alias `t` for the rows of the set that have one of `keys`.
  [[nodiscard]] std::string build_key_condition(const ClassifiedTable& table,
                                                const Keys& keys) const;
};

// For messages: "reference rows", or "parent rows of tenant 42".
std::string describe(const SharedRowSet& rows);

// Either may have no table.
SharedRowSet make_reference_row_set(const std::shared_ptr<const ShardingSchema>& sharding_schema);
SharedRowSet make_parent_row_set(const std::shared_ptr<const ShardingSchema>& sharding_schema,
                                 const TenantId& base);

// The reference rows, and the parent rows of each split tenant. None of them is empty.
std::vector<SharedRowSet> list_shared_row_sets(
    const std::shared_ptr<const ShardingSchema>& sharding_schema);

// A foreign key, with the table that has it.
struct IncomingKey {
  const ClassifiedTable* child;
  const ForeignKey* key;
};

// The enforced foreign keys to `table`, those of owned tables before those of their owners.
std::vector<IncomingKey> list_incoming_keys(const ShardingSchema& sharding_schema,
                                            const ClassifiedTable& table);

// The columns whose change can start a referential action: the identity columns of `table`, and
// then the others that foreign keys refer to.
std::vector<std::string> get_referenced_columns(const ShardingSchema& sharding_schema,
                                                const ClassifiedTable& table);

// A condition on the row `alias` of `table`: it is no copy of a reference row, and either has no
// tenant, or its guard on this shard has one of `guard_states`, such as "'open', 'armed'".
std::string build_local_row_condition(const SharedRowSet& rows, const ClassifiedTable& table,
                                      std::string_view alias, std::string_view guard_states);

}  // namespace pgreshard

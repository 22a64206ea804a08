#pragma once

#include <string>
#include <string_view>

#include "core/model/key_set.hpp"
#include "core/ownership/sharding_schema.hpp"

// Foreign keys as SQL conditions. Columns are compared by equality, and a PERIOD by overlap.
namespace pgreshard {

// An unnamed foreign key that joins as `path` does.
ForeignKey get_join(const ShardingSchema& sharding_schema, const OwnerPath& path);

// Holds if the row `alias` of `target` joins `values`: one SQL expression for each column of `key`.
std::string match_target(const ForeignKey& key, const Table& target, std::string_view alias,
                         const std::vector<std::string>& values);

// Holds if the rows of `target` satisfy `key` for `values`, which must not name an alias `target`.
std::string has_target(const ForeignKey& key, const Table& target,
                       const std::vector<std::string>& values);

// Holds if the row `alias` refers by `key` to rows that `target` lacks.
std::string is_dangling(const ForeignKey& key, const Table& target, std::string_view alias);

// build_values_condition() for the `columns` at either end of a join. With `has_period`, the last
// one overlaps.
std::string joins_values(const Table& table, const std::vector<std::string>& columns,
                         bool has_period, const Keys& values, std::string_view alias);

// Holds if `path` joins the row `alias` of `child` to a parent with one of `parent_values`. As in
// scope.hpp, `alias` must be the only table of the innermost FROM.
std::string build_children_condition(const ShardingSchema& sharding_schema, const Table& child,
                                     const OwnerPath& path, const Keys& parent_values,
                                     std::string_view alias);

// Joins a foreign key's two tables.
std::string build_foreign_key_join(const ForeignKey& key, const Table& target,
                                   std::string_view from_alias, std::string_view to_alias);

// Whether the schema makes sure that what a row references by this key has the row's own tenant.
bool stays_within_tenant(const ShardingSchema& sharding_schema, const ClassifiedTable& table,
                         const ForeignKey& key, const ClassifiedTable& target);

// A condition that is true for the row `t` of a reference table if no row on the shard references
// it.
std::string build_unreferenced_condition(const ShardingSchema& sharding_schema,
                                         const ClassifiedTable& table);

}  // namespace pgreshard

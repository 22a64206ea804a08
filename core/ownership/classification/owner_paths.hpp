#pragma once

#include <string>
#include <vector>

#include "core/config/config.hpp"

namespace pgreshard {

// The joins that one `via` rule stands for, with OwnerPath::parent left for the caller to set.
// Without explicit columns these are the child's foreign keys to the parent (just one, if one can
// never be NULL), or else the parent's to the child. Throws PreconditionError if the rule does not
// fit.
std::vector<OwnerPath> resolve_owner_paths(const Table& child, const Table& parent,
                                           const ViaRule& rule);

// Throws PreconditionError, which starts with `where`, unless the table has this column and stores
// it.
const Column& require_configured_column(const Table& table, const std::string& name,
                                        const std::string& where);

// Null unless the table's primary key is one column.
const Column* find_single_primary_key(const Table& table);

bool is_in_foreign_key(const Table& table, const std::string& column);

bool are_all_not_null(const Table& table, const std::vector<std::string>& columns);

// Whether a unique index keeps any two rows from agreeing in all these columns.
bool is_unique(const Table& table, const std::vector<std::string>& columns);

bool contains_all(const std::vector<std::string>& columns,
                  const std::vector<std::string>& expected);

// Whether the two lists of columns, paired in order, are the pairs of the foreign key.
bool is_same_join(const ForeignKey& key, const std::vector<std::string>& columns,
                  const std::vector<std::string>& target_columns);

}  // namespace pgreshard

#pragma once

#include <set>
#include <string>

#include "core/postgres/connection/session.hpp"
#include "cutover/schema_change.hpp"

// PostgreSQL refuses to drop a column, or to change its type, while a trigger's WHEN clause names
// it. For such a migration the triggers are replaced by slower ones that have no WHEN clause and
// enforce the same. plan_fence_changes() regards those as outdated.
namespace pgreshard {

// The names of the columns that our triggers on `shard` depend on.
std::set<std::string> list_fenced_columns(Session& shard);

// One change for each table. None if no trigger depends on a column.
SchemaChanges plan_column_independent_fences(Session& shard);

}  // namespace pgreshard

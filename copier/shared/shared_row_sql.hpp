#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/ownership/shared/shared_row_set.hpp"
#include "core/postgres/connection/session.hpp"

// What the writers of shared rows have in common. A `row` holds a table's stored columns.
namespace pgreshard {

// Runs `work` in a savepoint of the open transaction. If the server rejects a statement, undoes all
// of the work and returns the error.
std::optional<SqlError> try_in_savepoint(Session& session, const std::function<void()>& work);

// Updates rows in place, because a foreign key check that waits for a deleted row fails even if the
// row is inserted again. ON CONFLICT would wait for every such check, and UPDATE waits only if a
// referenced value changes. `table` must have a key. The first is empty if it has no other column.
std::string build_update_rows_sql(const Table& table, const std::string& values_relation);
std::string build_upsert_sql(const Table& table, const Keys& rows);

// `rows` has the `columns`; the result has those of them that are in `selected`, in its order.
Keys select_columns(const Keys& rows, const std::vector<std::string>& columns,
                    const std::vector<std::string>& selected);
Keys select_identities(const Table& table, const Keys& rows);
// A group has several rows only if `table` has no key.
std::vector<Keys> group_by_key(const Table& table, const Keys& rows);

// True for the row `alias` of a tenant table if it has a tenant and is not in `scope`.
std::string build_other_tenant_test(const Scope& scope, const ClassifiedTable& table,
                                    std::string_view alias);

bool is_restricting(ReferentialAction action);
std::string describe_restriction(const Table& child, const ForeignKey& key);

}  // namespace pgreshard

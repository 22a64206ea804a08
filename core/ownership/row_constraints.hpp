#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/table.hpp"
#include "core/postgres/connection/session.hpp"

// CHECK and NOT NULL constraints that stored rows can violate: one that is NOT VALID, depends on
// the time, or calls a function that was redefined. PostgreSQL enforces them on every row that a
// copy writes, even with triggers off.
namespace pgreshard {

// True in the sessions that write copies. A constraint `this OR expression` lets old rows move, and
// still binds the application.
inline constexpr std::string_view kReplicationExemption =
    "current_setting('session_replication_role') = 'replica'";

struct RowConstraint {
  std::string name;  // of a NOT NULL constraint, its column's
  bool is_not_null = false;
  std::string label;          // for messages; unique within the table
  std::string violation;      // SQL that holds for a row `t` that violates it
  bool is_proven = false;     // no row of the database that it was read from can violate it
  std::string exempting_ddl;  // adds kReplicationExemption to it, and scans no row
};

// The enforced constraints of the tables `table_oids` (an oid[] literal), by the table's OID. Those
// of their partitions, and of the domains in their columns' types, are included. Those that
// exempt replication are not.
std::map<std::uint32_t, std::vector<RowConstraint>> read_row_constraints(
    Session& session, const std::string& table_oids);

// Describes the rows that violate one of `constraints`, or returns nothing if there is none. `rows`
// is what follows FROM, and calls them `t`. Raising an error is a violation; a constraint that
// `session` cannot evaluate at all has none. `session` must not be in a transaction.
std::optional<std::string> find_violating_rows(Session& session, const Table& table,
                                               const std::string& rows,
                                               std::span<const RowConstraint> constraints);

// `shards_by_ddl` maps each variant of a constraint's exempting_ddl to the shards that need it.
std::string describe_exemption(
    const std::map<std::string, std::vector<std::string>>& shards_by_ddl);

// Whether a CHECK or NOT NULL constraint may have raised `error`.
bool is_row_constraint_error(const SqlError& error);

// The constraint for which `destination` rejected, with `error`, one of the rows of `source` that
// meet `condition`. Neither session may be in a transaction.
std::optional<Problem> diagnose_rejection(Session& source, Session& destination, const Table& table,
                                          const std::string& condition, const SqlError& error);

}  // namespace pgreshard

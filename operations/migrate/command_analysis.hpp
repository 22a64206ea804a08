#pragma once

#include <set>
#include <string>

#include "core/config/config.hpp"

// What the arguments of a migration command, and the files that they name, show about it.
namespace pgreshard {

// The contents of the text files that the arguments name, such as the script of `psql -f`.
std::string read_command_inputs(const CommandLine& command);

enum class CommandKind {
  tool,             // no psql: assumed to skip or roll back what an earlier run began
  psql_atomic,      // psql with one transaction
  psql_non_atomic,  // any other psql, also under a wrapper such as `sh` or `env`
};

CommandKind classify_command(const CommandLine& command);

// Whether `sql` inserts into a `seed` table, by its unqualified name.
bool inserts_into_ledger(const std::string& sql, const TenancyConfig& tenancy);

// Whether `sql` may drop one of `columns` or change its type.
bool may_alter_columns(const std::string& sql, const std::set<std::string>& columns);

}  // namespace pgreshard

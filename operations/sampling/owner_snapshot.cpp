#include "operations/sampling/owner_snapshot.hpp"

#include <fmt/format.h>

#include "core/ownership/references.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/interrupt.hpp"

namespace pgreshard {
namespace {

constexpr std::chrono::minutes kOwnerLookupLockTimeout{1};
constexpr Duration kOwnerLookupRetryDelay{100};

// In the result, the rows under `nulls: local`, and those that they own, are reference rows too.
std::shared_ptr<const ShardingSchema> include_local_nulls(ShardingSchema sharding_schema) {
  for (ClassifiedTable& table : sharding_schema.tables) {
    if (table.nulls == NullTenantRule::local) {
      table.nulls = NullTenantRule::reference;
    }
  }
  return std::make_shared<const ShardingSchema>(std::move(sharding_schema));
}

// The rows `given` as a relation `child`, with the names and types of `columns`.
std::string build_given_rows(const Table& table, const std::vector<std::string>& columns,
                             const Keys& rows) {
  std::vector<std::string> values;
  for (const std::string& name : columns) {
    values.push_back(fmt::format(
        "{} AS {}", build_value_expression(values.size(), table.column(name)), quote_name(name)));
  }
  return fmt::format("(SELECT given_position AS pgreshard_position, {} FROM {} OFFSET 0) child",
                     join_with_commas(values), build_values_relation(rows, columns.size()));
}

}  // namespace

OwnerSnapshot::OwnerSnapshot(const Endpoint& home, const SessionOptions& options,
                             const std::shared_ptr<const ShardingSchema>& sharding_schema)
    : session_(home, options),
      reference_rows_(Scope::reference_rows(sharding_schema)),
      shared_or_local_rows_(Scope::reference_rows(include_local_nulls(*sharding_schema))) {
  session_.run(
      "SET lock_timeout = '50ms'; SET statement_timeout = '30s'; SET random_page_cost = 1.1");
}

void OwnerSnapshot::refresh() {
  release();
  visibility_ = Visibility(
      session_
          .run(fmt::format("{}; SELECT pg_current_snapshot(); SAVEPOINT lookup", kBeginSnapshot))
          .front()
          .view(0));
}

std::vector<OwnerLookup> OwnerSnapshot::find_row_owners(const SampledTable& table,
                                                        const Keys& keys) {
  const std::vector<std::string>& key = table.table->key;
  return find_owners(*table.table,
                     {{.parent = table.index, .columns = key, .parent_columns = key}, key}, keys);
}

std::vector<OwnerLookup> OwnerSnapshot::find_parent_owners(const SampledTable& table,
                                                           const SampledPath& path,
                                                           const Keys& rows) {
  return find_owners(*table.table, path, rows);
}

std::vector<OwnerLookup> OwnerSnapshot::find_owners(const Table& table, const SampledPath& path,
                                                    const Keys& rows) {
  using Kind = RowOwner::Kind;
  const ShardingSchema& sharding_schema = reference_rows_.sharding_schema();
  const ClassifiedTable& parent = sharding_schema.tables.at(path.parent);
  const auto to_digit = [](Kind kind) { return static_cast<int>(kind); };
  // The digit of the owner's kind, followed by the part.
  const std::string owner = fmt::format(
      "COALESCE('{}' || {}, CASE WHEN {} THEN '{}' WHEN {} THEN '{}' ELSE '{}' END)",
      to_digit(Kind::tenant), build_part_expression(sharding_schema, parent, "found"),
      reference_rows_.holds(parent, "found"), to_digit(Kind::reference),
      shared_or_local_rows_.holds(parent, "found"), to_digit(Kind::local), to_digit(Kind::none));
  // The join is evaluated only where the condition holds. The line break ends an SQL comment.
  const Rows result = run_lookup(
      fmt::format("SELECT ({0}\n), CASE WHEN ({0}\n) THEN (SELECT max(owner COLLATE \"C\") FROM "
                  "(SELECT {1} AS owner FROM {2} found WHERE {3} LIMIT 100) owners) END "
                  "FROM {4} ORDER BY pgreshard_position",
                  path.condition.empty() ? "true" : path.condition, owner, parent.relation(),
                  build_foreign_key_join(get_join(sharding_schema, path), parent, "child", "found"),
                  build_given_rows(table, path.input_columns, rows)));
  std::vector<OwnerLookup> lookups;
  for (const Row row : result) {
    OwnerLookup& lookup = lookups.emplace_back(row.boolean(0));
    if (!row.is_null(1)) {
      lookup.owner = {static_cast<Kind>(row.view(1).front() - '0'), {row.text(1).substr(1)}};
    }
  }
  return lookups;
}

Rows OwnerSnapshot::run_lookup(const std::string& query) {
  const Deadline deadline = Clock::now() + kOwnerLookupLockTimeout;
  while (true) {
    try {
      // The rollback releases the statement's locks, and keeps the snapshot.
      return session_.run(query + "; ROLLBACK TO lookup");
    } catch (const SqlError& error) {
      if (!error.is(sqlstate::kLockNotAvailable) || Clock::now() > deadline) {
        throw;
      }
    }
    session_.run("ROLLBACK TO lookup");
    sleep_interruptibly(kOwnerLookupRetryDelay);
  }
}

}  // namespace pgreshard

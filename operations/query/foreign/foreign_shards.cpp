#include "operations/query/foreign/foreign_shards.hpp"

#include <fmt/format.h>

#include "core/util/sql_text.hpp"
#include "core/util/system/failpoint.hpp"
#include "operations/query/foreign/foreign_servers.hpp"
#include "operations/sql/column_definitions.hpp"
#include "operations/sql/text_order.hpp"

namespace pgreshard {
namespace {

const QualifiedName kSearchPathSetter{"pgreshard", "search_path_setter"};

// What tells a row that was copied to other shards from one that was not. Empty if none is copied.
std::string get_copy_identity(const ClassifiedTable& table) {
  if (table.role == TableRole::seed) {
    // Shards insert independently, so two of them may use one key for different rows.
    return fmt::format("ROW({})::text", format_column_list(table.stored_columns()));
  }
  if (table.role != TableRole::copy_referenced) {
    return "";
  }
  return table.key.empty()
             ? fmt::format("ROW({})::text", format_column_list(table.stored_columns()))
             : format_column_list(table.key);
}

}  // namespace

ForeignShards::ForeignShards(const QueryContext& context)
    : context_(context), needed_(list_ownership_tables(context.sharding_schema, context.query)) {
  for (const auto& [name, named] : context.query.tables) {
    needed_.insert(name);
  }
  if (!context.home.get_application_schemas().empty()) {
    needed_.insert(kSearchPathSetter);
  }
}

ShardViews ForeignShards::open(const std::vector<std::string>& shards,
                               const OwnershipRequest& request) {
  Session& home = context_.home;
  home.rollback();
  for (const std::string& shard : shards) {
    if (shard != home.name() && linked_.insert(shard).second) {
      link(shard);
    }
  }
  home.run(context_.begin);
  ShardViews views;
  for (const std::string& shard : shards) {
    try {
      if (needed_.contains(kSearchPathSetter) && shard != home.name()) {
        home.run("TABLE " + found_as(shard, kSearchPathSetter).quoted());
      }
      views[shard] =
          read_shard_view(home, shard, context_.sharding_schema, request,
                          [&](const QualifiedName& name) { return found_as(shard, name); });
    } catch (const SqlError& error) {
      explain_foreign_failure(error, home.name(), shard);
    }
    hit_failpoint("query-snapshot");
  }
  return views;
}

std::string ForeignShards::build_query_over(const ShardViews& views) const {
  return replace_tables(context_.query, [&](const NamedTable& named, bool only) {
    if (named.table->role == TableRole::reference) {
      return std::string();
    }
    if (only && named.has_children) {
      throw UsageError(
          fmt::format("postgres_fdw cannot read ONLY {}; leave ONLY out, or read the "
                      "table in a query of its own",
                      named.name.display()));
    }
    return build_fleet_rows_query(views, named);
  });
}

QualifiedName ForeignShards::found_as(const std::string& shard, const QualifiedName& name) const {
  if (shard == context_.home.name() || !needed_.contains(name)) {
    return name;
  }
  const auto place = &context_.config.shard(shard) - context_.config.shards.data();
  return {"pg_temp", fmt::format("shard{}_table{}", place + 1,
                                 std::distance(needed_.begin(), needed_.find(name)) + 1)};
}

void ForeignShards::link(const std::string& shard) {
  Session& home = context_.home;
  const Endpoint& endpoint = context_.config.shard(shard);
  const std::string text_order(sql::text_order);
  if (Session(endpoint, {kQueryLabel}).run(text_order).values() != home.run(text_order).values()) {
    sort_unlike_.insert(shard);
  }
  ensure_foreign_server(home, endpoint);
  std::string statements;
  for (const QualifiedName& name : needed_) {
    statements += fmt::format(
        "CREATE FOREIGN TABLE {} ({}) SERVER {} OPTIONS (schema_name {}, table_name {}, "
        "updatable 'false', async_capable 'true', use_remote_estimate '{}', fetch_size '10000');",
        found_as(shard, name).quoted(),
        home.prepared(std::string(sql::column_definitions), {name.quoted()}).front().view(0),
        quote_name(format_foreign_server_name(shard)), quote_literal(name.schema),
        quote_literal(name.name), name.schema != "pgreshard");
  }
  home.run(statements);
}

std::string ForeignShards::build_fleet_rows_query(const ShardViews& views,
                                                  const NamedTable& named) const {
  const ClassifiedTable& table = *named.table;
  const std::string identity = get_copy_identity(table);
  std::vector<std::string> names;
  for (const Column& column : table.columns) {
    names.push_back(column.name);
  }
  std::vector<std::string> branches;
  for (const auto& [shard, view] : views) {
    const std::string counted =
        view.build_owned_rows_condition(context_.sharding_schema.index_of(table));
    std::string columns = format_column_list(names, "t");
    if (!identity.empty()) {
      columns += fmt::format(", {} AS pgreshard_is_away, {} AS pgreshard_shard",
                             !view.claims.is_home, branches.size());
    }
    // OFFSET keeps comparisons and sorting on home.
    branches.push_back(fmt::format("(SELECT {} FROM {} t{}{})", columns,
                                   found_as(shard, named.name).quoted(),
                                   counted.empty() ? "" : " WHERE " + counted,
                                   sort_unlike_.contains(shard) ? " OFFSET 0" : ""));
  }
  std::string rows = fmt::to_string(fmt::join(branches, " UNION ALL "));
  if (identity.empty()) {
    return rows;
  }
  return fmt::format(
      "SELECT {} FROM (SELECT *, rank() OVER (PARTITION BY {} ORDER BY pgreshard_is_away, "
      "pgreshard_shard) AS pgreshard_rank FROM ({}) copies) ranked WHERE pgreshard_rank = 1",
      format_column_list(names), identity, rows);
}

}  // namespace pgreshard

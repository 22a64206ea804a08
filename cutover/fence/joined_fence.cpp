#include "cutover/fence/joined_fence.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <set>

#include "core/ownership/chunks.hpp"
#include "core/ownership/join_casts.hpp"
#include "core/postgres/connection/search_path.hpp"
#include "core/postgres/sql/application_schemas.hpp"
#include "core/util/sql_text.hpp"
#include "cutover/sql/joined_fence.hpp"
#include "cutover/sql/joined_ownership_test.hpp"
#include "cutover/sql/named_columns.hpp"
#include "cutover/sql/search_path_objects.hpp"

namespace pgreshard {
namespace {

enum class PathEnd { child, parent };

// What the row `t` at one `end` of `path` joins by, as a list of expressions that print the same at
// both ends. That excludes a PERIOD.
std::string format_join_keys(const ShardingSchema& sharding_schema, const Table& child,
                             const OwnerPath& path, PathEnd end) {
  std::vector<std::string> keys;
  for (std::size_t i = 0; i < path.columns.size() - (path.has_period ? 1 : 0); ++i) {
    const Column* own = &child.column(path.columns[i]);
    const Column* other = &sharding_schema.tables.at(path.parent).column(path.parent_columns[i]);
    if (end == PathEnd::parent) {
      std::swap(own, other);
    }
    keys.push_back(
        build_join_key(format_column_list({own->name}, "t"), own->base_type, other->base_type));
  }
  return join_with_commas(keys);
}

std::string build_deleted_parent_key(const std::string& join_keys) {
  return fmt::format("pg_catalog.hashtextextended(ROW({})::text COLLATE \"C\", 0)", join_keys);
}

// The table, and every table on its way to the tenant, by their indexes.
std::set<std::size_t> find_tables_on_paths(const ShardingSchema& sharding_schema,
                                           const ClassifiedTable& table) {
  std::set<std::size_t> found{sharding_schema.index_of(table)};
  for (const OwnerPath& path : get_paths_to_parts(table)) {
    found.merge(find_tables_on_paths(sharding_schema, sharding_schema.tables.at(path.parent)));
  }
  return found;
}

// Whether some join on the way to the tenant has no foreign key.
bool may_lack_ancestor(const ShardingSchema& sharding_schema, const OwnerPath& path) {
  const std::vector<OwnerPath>& above = sharding_schema.tables.at(path.parent).paths;
  return !path.enforced || std::ranges::any_of(above, [&](const OwnerPath& next) {
    return may_lack_ancestor(sharding_schema, next);
  });
}

// For a row `t` with no owner: the owners that its missing parents had, or NULL if it misses none.
std::string build_deleted_parent_owners_query(const ShardingSchema& sharding_schema,
                                              const ClassifiedTable& table) {
  std::vector<std::string> branches;
  std::vector<std::string> may_miss{"false"};
  for (const OwnerPath& path : table.paths) {
    const ClassifiedTable& parent = sharding_schema.tables.at(path.parent);
    const std::string applies = path.condition.empty() ? "true" : path.condition;
    branches.push_back(fmt::format(
        "SELECT pgreshard_tenant FROM (SELECT gone.tenant FROM pgreshard.departed_parents gone "
        "WHERE gone.parent OPERATOR(pg_catalog.=) coalesce(pg_catalog.to_regclass({})::oid, "
        "{}::oid) "
        "AND gone.key = {}) "
        "departed(pgreshard_tenant) WHERE ({}\n)",
        quote_literal(parent.name.quoted()), parent.oid,
        build_deleted_parent_key(format_join_keys(sharding_schema, table, path, PathEnd::child)),
        applies));
    if (may_lack_ancestor(sharding_schema, path)) {
      may_miss.push_back(fmt::format("pg_catalog.num_nulls({}) = 0 AND ({}\n)",
                                     format_column_list(path.columns, "t"), applies));
    }
  }
  return fmt::format("{} UNION ALL SELECT NULL WHERE ({}) IS NOT TRUE",
                     fmt::join(branches, " UNION ALL "), any_of(may_miss));
}

// An array of what `owners` finds for the only row of `record`.
std::string build_record_owners_expression(const ClassifiedTable& table, std::string_view record,
                                           const std::string& owners) {
  // The table's oid makes PostgreSQL plan again after a migration changes a column's type.
  return fmt::format(
      "ARRAY(SELECT found.pgreshard_tenant::text FROM ({}) t, LATERAL ({}) found "
      "WHERE '{}'::regclass IS NOT NULL)",
      record, owners, table.oid);
}

std::string build_old_owners_expression(const ShardingSchema& sharding_schema,
                                        const ClassifiedTable& table, std::string_view record) {
  return build_record_owners_expression(table, record,
                                        build_owners_query(sharding_schema, table, "t"));
}

std::string build_new_owners_expression(const ShardingSchema& sharding_schema,
                                        const ClassifiedTable& table, std::string_view record) {
  if (table.paths.empty()) {
    return build_old_owners_expression(sharding_schema, table, record);
  }
  // OFFSET keeps the lookup from being evaluated twice.
  return fmt::format(
      "coalesce((SELECT pgreshard_owners FROM (SELECT {} OFFSET 0) lookup(pgreshard_owners) "
      "WHERE pg_catalog.cardinality(pgreshard_owners) > 0), {})",
      build_old_owners_expression(sharding_schema, table, record),
      build_record_owners_expression(table, record,
                                     build_deleted_parent_owners_query(sharding_schema, table)));
}

// Expressions for the text[] that a fence tests, given a query of the old or the new row.
struct FenceLookups {
  std::string old_owners;
  std::string new_owners;
};

FenceLookups build_fence_lookups(const ShardingSchema& sharding_schema,
                                 const ClassifiedTable& table, FenceKind kind,
                                 std::string_view old_record, std::string_view new_record) {
  if (kind == FenceKind::ownership) {
    return {build_old_owners_expression(sharding_schema, table, old_record),
            build_new_owners_expression(sharding_schema, table, new_record)};
  }
  const std::string owners =
      "SELECT 'home' AS pgreshard_tenant WHERE " + build_reference_row_test(sharding_schema, table);
  return {build_record_owners_expression(table, old_record, owners),
          build_record_owners_expression(table, new_record, owners)};
}

// The same lookups for after a migration, through a WITH clause that gives the old names back.
struct RenamedLookups {
  std::string former_names;  // an expression that makes that clause
  std::string old_owners;
  std::string new_owners;
};

RenamedLookups build_renamed_lookups(Session& shard, const ShardingSchema& sharding_schema,
                                     const ClassifiedTable& table, FenceKind kind) {
  const std::size_t own = sharding_schema.index_of(table);
  const std::string record = fmt::format("TABLE pgreshard_table_{}", own);
  const FenceLookups original = build_fence_lookups(sharding_schema, table, kind, record, record);
  RenamedLookups lookups{"", " SELECT " + original.old_owners, " SELECT " + original.new_owners};
  std::vector<std::string> views;
  for (const std::size_t index : find_tables_on_paths(sharding_schema, table)) {
    const ClassifiedTable& each = sharding_schema.tables[index];
    const Rows numbers = shard.query(std::string(sql::named_columns),
                                     {std::to_string(each.oid), lookups.old_owners});
    views.push_back(
        fmt::format("pg_catalog.format('pgreshard_table_{} AS NOT MATERIALIZED (%s)', "
                    "pgreshard.under_former_names({}, '{}', {}, {}))",
                    index, quote_literal(each.name.quoted()), each.oid,
                    quote_literal(numbers.front().view(0)), index == own));
    for (std::string* query : {&lookups.old_owners, &lookups.new_owners}) {
      boost::replace_all(*query, fmt::format("FROM {} ", each.relation()),
                         fmt::format("FROM pgreshard_table_{} ", index));
    }
  }
  lookups.former_names =
      fmt::format("pg_catalog.concat('WITH ', pg_catalog.array_to_string(ARRAY[{}], ', '))",
                  join_with_commas(views));
  return lookups;
}

std::string format_fence_body(Session& shard, const ShardingSchema& sharding_schema,
                              const ClassifiedTable& table, FenceKind kind) {
  const FenceLookups lookups =
      build_fence_lookups(sharding_schema, table, kind, "SELECT OLD.*", "SELECT NEW.*");
  const RenamedLookups renamed = build_renamed_lookups(shard, sharding_schema, table, kind);
  const std::string test =
      kind == FenceKind::ownership
          ? fmt::format(fmt::runtime(sql::joined_ownership_test),
                        fmt::arg("tenant_type", sharding_schema.tenant_type),
                        fmt::arg("deletion_may_move", table.partitioned))
          : "    IF pg_catalog.cardinality(pgreshard_old OPERATOR(pg_catalog.||) pgreshard_new) "
            "OPERATOR(pg_catalog.>) 0 THEN PERFORM pgreshard.refuse_reference_row(TG_RELID); "
            "IF NOT pgreshard_has_old THEN NEW := pgreshard.assign_home_key(TG_RELID, NEW); END "
            "IF; "
            "END IF;";
  return fmt::format(
      fmt::runtime(sql::joined_fence), fmt::arg("old", lookups.old_owners),
      fmt::arg("new", lookups.new_owners), fmt::arg("former_names", renamed.former_names),
      fmt::arg("old_renamed", quote_literal(renamed.old_owners)),
      fmt::arg("new_renamed", quote_literal(renamed.new_owners)), fmt::arg("test", test),
      fmt::arg("result", kind == FenceKind::ownership
                             ? "NULL"
                             : "CASE WHEN pgreshard_has_new THEN NEW ELSE OLD END"));
}

}  // namespace

void install_search_path_objects(Session& shard) {
  shard.run(fmt::format(fmt::runtime(sql::search_path_objects),
                        fmt::arg("application_schemas", sql::application_schemas)));
}

std::string read_fence_search_path(Session& shard) {
  std::vector<ApplicationSchema> schemas = read_application_schemas(shard);
  // An overload could be created there at any time. The function checks for one before each use.
  std::erase_if(schemas, [](const ApplicationSchema& schema) { return schema.is_shared; });
  return format_search_path(join_path_schemas(schemas));
}

std::string build_joined_fence_function(Session& shard, const ShardingSchema& sharding_schema,
                                        const ClassifiedTable& table, FenceKind kind,
                                        const std::string& name, const std::string& search_path) {
  const std::string body = format_fence_body(shard, sharding_schema, table, kind);
  const Rows current = shard.query(
      "SELECT FROM pg_proc WHERE oid = to_regproc($1) AND prosrc = $2 "
      "AND 'search_path=' || $3::text = ANY (proconfig)",
      {name, body, search_path});
  if (!current.empty()) {
    return {};
  }
  return fmt::format(
      "CREATE OR REPLACE FUNCTION {0}() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER "
      "SET search_path = {2} SET row_security = off AS {1};\n"
      "REVOKE ALL ON FUNCTION {0}() FROM PUBLIC;\n",
      name, quote_literal(body), search_path);
}

void record_deleted_parents(Session& shard, const Scope& scope, std::int64_t chunk_bytes) {
  const ShardingSchema& sharding_schema = scope.sharding_schema();
  std::set<std::pair<std::size_t, std::string>> joined;
  for (const ClassifiedTable& table : sharding_schema.tables) {
    for (const OwnerPath& path : table.paths) {
      if (!path.enforced && sharding_schema.tables[path.parent].role == TableRole::tenant) {
        joined.emplace(path.parent,
                       format_join_keys(sharding_schema, table, path, PathEnd::parent));
      }
    }
  }
  for (const auto& [index, join_keys] : joined) {
    const ClassifiedTable& parent = sharding_schema.tables[index];
    const KeyChunks chunks = split_into_chunks(shard, scope, parent, chunk_bytes);
    for (std::size_t chunk = 0; chunk < chunks.size(); ++chunk) {
      shard.run(fmt::format(
          "INSERT INTO pgreshard.departed_parents SELECT DISTINCT ON (2) {}::oid, {}, {}::text "
          "FROM {} t WHERE {} AND {} AND num_nulls({}) = 0 "
          "ON CONFLICT (parent, key) DO UPDATE SET tenant = excluded.tenant",
          parent.oid, build_deleted_parent_key(join_keys),
          build_part_expression(sharding_schema, parent, "t"), parent.relation(),
          scope.selects(parent, "t"), chunks.range(chunk, chunk + 1).condition(parent, "t"),
          join_keys));
    }
  }
}

}  // namespace pgreshard

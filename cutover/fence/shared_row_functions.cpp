#include "cutover/fence/shared_row_functions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "core/ownership/fence_state.hpp"
#include "core/ownership/references.hpp"
#include "core/util/hash.hpp"
#include "core/util/sql_text.hpp"
#include "cutover/fence/joined_fence.hpp"
#include "cutover/sql/hide_rows.hpp"
#include "cutover/sql/hide_rows_step.hpp"
#include "cutover/sql/log_action_step.hpp"
#include "cutover/sql/log_shared_rows.hpp"
#include "cutover/sql/restore_hidden_rows.hpp"

namespace pgreshard {
namespace {

// As in core/postgres/sql/session_settings.sql, so that a value's text parses back exactly.
constexpr std::string_view kValueSettings =
    "SET DateStyle = 'ISO, YMD' SET IntervalStyle = postgres SET extra_float_digits = 3 "
    "SET lc_monetary = 'C' SET xmloption = content SET array_nulls = on";

// Another role may own the function, so one that exists is not replaced.
std::string build_create_unless_exists(const std::string& name, const std::string& script) {
  return fmt::format("DO {};\n", quote_literal(fmt::format(
                                     "BEGIN IF to_regproc({}) IS NULL THEN EXECUTE {}; END IF; END",
                                     quote_literal(name), quote_literal(script))));
}

TriggerFunction define_trigger_function(const TriggerEnvironment& environment,
                                        std::string_view prefix, const std::string& body) {
  const std::string signature = fmt::format(
      "() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = {} "
      "SET row_security = off {} AS {}",
      environment.search_path, kValueSettings, quote_literal(body));
  const std::string name = fmt::format("pgreshard.{}{:016x}", prefix, compute_crc64(signature));
  return {name,
          build_create_unless_exists(
              name, fmt::format("CREATE FUNCTION {0}{1}; REVOKE ALL ON FUNCTION {0}() FROM PUBLIC",
                                name, signature))};
}

// Always true. PL/pgSQL plans an expression on OLD or NEW again after a column's type has changed
// only if it names the table. An OID, so that a renamed table is no error.
std::string build_plan_dependency(const Table& table) {
  return fmt::format("'{}'::pg_catalog.regclass IS NOT NULL", table.oid);
}

// As in PostgreSQL's own triggers, a key has changed unless its bytes are the same.
std::string build_has_changed(const Table& table, const std::vector<std::string>& columns) {
  return fmt::format("({} AND pg_catalog.record_image_ne(ROW({}), ROW({})))",
                     build_plan_dependency(table), format_column_list(columns, "OLD"),
                     format_column_list(columns, "NEW"));
}

// `condition` is about alias `t`. The subquery resolves the unqualified names of a path's `where`.
std::string build_record_test(const ClassifiedTable& table, std::string_view record,
                              const std::string& condition) {
  return table.role == TableRole::reference
             ? "true"
             : fmt::format("(SELECT {} FROM (SELECT {}.*) t WHERE {})", condition, record,
                           build_plan_dependency(table));
}

// The fields are separated by zero bytes; see copier/shared/shared_row_decoder.hpp.
std::string build_emit_message(const TriggerEnvironment& environment, const Table& table,
                               const std::vector<std::string>& fields) {
  std::vector<std::string> encoded;
  encoded.reserve(fields.size());
  for (const std::string& field : fields) {
    encoded.push_back(fmt::format("pg_catalog.convert_to({}, {})", field,
                                  quote_literal(environment.client_encoding)));
  }
  return fmt::format("PERFORM pg_catalog.pg_logical_emit_message(true, '{}', {}) WHERE {};\n",
                     kSharedRowMessagePrefix,
                     fmt::join(encoded, " || pg_catalog.decode('00', 'hex') || "),
                     build_plan_dependency(table));
}

std::string build_record_write(const SharedRowSet& rows) {
  return rows.get_base() ? ""
                         : fmt::format(
                               "IF pg_catalog.pg_sequence_last_value({0}) IS DISTINCT FROM {1} "
                               "THEN PERFORM pg_catalog.setval({0}, {1}); END IF;\n",
                               "'pgreshard.reference_writes'",
                               "pg_catalog.pg_current_xact_id()::pg_catalog.text::bigint");
}

std::string build_values_object(const std::vector<std::string>& columns, std::string_view record) {
  std::vector<std::string> values;
  values.reserve(columns.size());
  for (const std::string& column : columns) {
    values.push_back(format_column_list({column}, record) + "::pg_catalog.text");
  }
  return fmt::format("pg_catalog.jsonb_object({}::pg_catalog.text[], ARRAY[{}])",
                     quote_literal(format_array(columns)), join_with_commas(values));
}

std::string build_report_step(const TriggerEnvironment& environment, const SharedRowSet& rows,
                              const ClassifiedTable& table) {
  if (table.role == TableRole::reference) {
    return build_record_write(rows);  // the table is published
  }
  std::string step;
  for (const std::string_view record : {"old", "new"}) {
    std::vector<std::string> fields{quote_literal(rows.name), "'row'",
                                    quote_literal(table.name.quoted())};
    for (const std::string& column : get_identity_columns(table)) {
      fields.push_back(fmt::format("coalesce('=' || {}::pg_catalog.text, '')",
                                   format_column_list({column}, record)));
    }
    step += fmt::format("IF pgreshard_has_{} AND {} THEN {}{}END IF;\n", record,
                        build_record_test(table, record, rows.scope.holds(table, "t")),
                        build_record_write(rows), build_emit_message(environment, table, fields));
  }
  return step;
}

std::string build_log_step(const TriggerEnvironment& environment, const SharedRowSet& rows,
                           const ClassifiedTable& table) {
  const ShardingSchema& sharding_schema = rows.get_schema();
  if (list_incoming_keys(sharding_schema, table).empty()) {
    return "";
  }
  const std::vector<std::string> columns = get_referenced_columns(sharding_schema, table);
  std::vector<std::string> has_candidate_key;
  for (const std::string& name : table.partitioned ? table.key : std::vector<std::string>()) {
    const Column& column = table.column(name);
    has_candidate_key.push_back(column.equals(
        format_column_list({name}, "t"), fmt::format("(pgreshard_action.new_values ->> {})::{}",
                                                     quote_literal(name), column.base_type)));
  }
  // A cascade deletes a row after its parent, so its tenant is unknown by then.
  const std::string may_be_shared = any_of(
      {rows.scope.holds(table, "t"),
       table.paths.empty() ? "false"
                           : build_owner_expression(sharding_schema, table, "t") + " IS NULL"});
  return fmt::format(
      fmt::runtime(sql::log_action_step),
      fmt::arg("has_changed", build_has_changed(table, columns)),
      fmt::arg("is_shared", build_record_test(table, "OLD", may_be_shared)),
      fmt::arg("old_values", build_values_object(columns, "OLD")),
      fmt::arg("new_values", build_values_object(columns, "NEW")),
      fmt::arg("dependency", build_plan_dependency(table)),
      fmt::arg("is_partitioned", table.partitioned), fmt::arg("table", table.relation()),
      fmt::arg("table_name", quote_literal(table.name.quoted())),
      fmt::arg("has_candidate_key", all_of(has_candidate_key)),
      fmt::arg("set_name", quote_literal(rows.name)),
      fmt::arg("emit_message",
               build_emit_message(environment, table, {quote_literal(rows.name), "'action'"})));
}

// A condition on the row `alias` of `table`: it is, or is owned through, a row of `incoming.child`
// that refers to the row $1 of `parent`. Empty if no path leads there.
std::string build_reaches_parent(const ShardingSchema& sharding_schema,
                                 const ClassifiedTable& table, const std::string& alias,
                                 const IncomingKey& incoming, const Table& parent) {
  if (&table == incoming.child) {
    return build_foreign_key_join(*incoming.key, parent, alias, "($1)");
  }
  std::vector<std::string> branches;
  for (const OwnerPath& path : get_paths_to_parts(table)) {
    const ClassifiedTable& owner = sharding_schema.tables.at(path.parent);
    const std::string owner_alias = fmt::format("above_{:x}", compute_crc64(owner.name.quoted()));
    if (const std::string above =
            build_reaches_parent(sharding_schema, owner, owner_alias, incoming, parent);
        !above.empty()) {
      branches.push_back(fmt::format(
          "EXISTS (SELECT FROM {} {} WHERE {} AND {})", owner.relation(), owner_alias,
          build_foreign_key_join(get_join(sharding_schema, path), owner, alias, owner_alias),
          above));
    }
  }
  return branches.empty() ? "" : any_of(branches);
}

bool refers_to_shared_rows(const ShardingSchema& sharding_schema, const ClassifiedTable& table) {
  return std::ranges::any_of(table.foreign_keys, [&](const ForeignKey& key) {
    const ClassifiedTable* target = sharding_schema.find(key.target);
    return target != nullptr &&
           (sharding_schema.has_reference_rows(*target) || !target->replicated_for.empty());
  });
}

// The rows that a hidden row owns are hidden first, since nothing would show their tenant later.
std::string build_hide_step(const ShardingSchema& sharding_schema, const ClassifiedTable& parent,
                            const IncomingKey& incoming) {
  std::string deletions;
  for (const ClassifiedTable& table : sharding_schema.tables | std::views::reverse) {
    const std::string reaches = build_reaches_parent(sharding_schema, table, "t", incoming, parent);
    if (!reaches.empty() && refers_to_shared_rows(sharding_schema, table)) {
      deletions += fmt::format(
          "PERFORM pgreshard.fence_hide_delete({}, {}, OLD, pgreshard_parts);\n",
          quote_literal(table.name.quoted()),
          quote_literal(fmt::format("{} AND {} = ANY ($2)", reaches,
                                    build_part_expression(sharding_schema, table, "t"))));
    }
  }
  return fmt::format(
      fmt::runtime(sql::hide_rows_step),
      fmt::arg("has_changed", build_has_changed(parent, incoming.key->target_columns)),
      fmt::arg("child", incoming.child->relation()),
      fmt::arg("part", build_part_expression(sharding_schema, *incoming.child, "t")),
      fmt::arg("join", build_foreign_key_join(*incoming.key, parent, "t", "OLD")),
      fmt::arg("deletions", deletions));
}

}  // namespace

TriggerEnvironment read_trigger_environment(Session& shard) {
  return {read_fence_search_path(shard), shard.run("SHOW client_encoding").front().text(0)};
}

TriggerFunction build_log_function(const TriggerEnvironment& environment,
                                   const std::vector<SharedRowSet>& sets,
                                   const ClassifiedTable& table) {
  std::string steps;
  std::string report_table;
  for (const SharedRowSet& rows : sets) {
    steps += build_report_step(environment, rows, table) + build_log_step(environment, rows, table);
    report_table += build_record_write(rows) +
                    build_emit_message(
                        environment, table,
                        {quote_literal(rows.name), "'table'", quote_literal(table.name.quoted())});
  }
  return define_trigger_function(
      environment, "fence_",
      fmt::format(fmt::runtime(sql::log_shared_rows), fmt::arg("steps", steps),
                  fmt::arg("report_table", report_table)));
}

std::optional<TriggerFunction> build_hide_function(const TriggerEnvironment& environment,
                                                   const ShardingSchema& sharding_schema,
                                                   const ClassifiedTable& table) {
  std::string steps;
  for (const IncomingKey& incoming : list_incoming_keys(sharding_schema, table)) {
    if (incoming.child->role == TableRole::tenant) {
      steps += build_hide_step(sharding_schema, table, incoming);
    }
  }
  if (steps.empty()) {
    return std::nullopt;
  }
  TriggerFunction function = define_trigger_function(
      environment, "fence_hide_",
      fmt::format(fmt::runtime(sql::hide_rows), fmt::arg("steps", steps),
                  fmt::arg("has_changed", build_has_changed(table, get_referenced_columns(
                                                                       sharding_schema, table)))));
  function.definition += build_create_unless_exists(
      "pgreshard.fence_hide_restore", fmt::format(fmt::runtime(sql::restore_hidden_rows),
                                                  fmt::arg("value_settings", kValueSettings)));
  return function;
}

}  // namespace pgreshard

#include "copier/shared/action_statements.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "copier/backfill/row_transfer.hpp"
#include "copier/shared/shared_row_sql.hpp"
#include "core/ownership/references.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

std::string build_action_sql(const ClassifiedTable& parent, const AffectedRows& affected) {
  const std::string condition = affected.build_condition(parent);
  if (affected.action == ReferentialAction::cascade && !affected.new_target) {
    return build_delete_sql(*affected.child, condition);
  }
  const ForeignKey& key = *affected.key;
  const std::vector<std::string>& columns =
      affected.new_target ? key.columns : key.columns_set_on_delete;
  std::vector<std::string> assignments;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    std::string value = affected.action == ReferentialAction::set_default ? "DEFAULT" : "NULL";
    if (affected.action == ReferentialAction::cascade && affected.new_target) {
      value = affected.new_target->at(i).transform(quote_literal).value_or(value);
    }
    assignments.push_back(fmt::format("{} = {}", quote_name(columns[i]), value));
  }
  return fmt::format("UPDATE {} t SET {} WHERE {}", affected.child->relation(),
                     join_with_commas(assignments), condition);
}

}  // namespace

// The values have the parent's types, since a child's may be narrower.
std::string AffectedRows::build_condition(const ClassifiedTable& parent) const {
  std::vector<std::string> pairs;
  for (std::size_t i = 0; i < key->columns.size(); ++i) {
    const Column& target = parent.column(key->target_columns[i]);
    pairs.push_back(target.equals(format_column_list({key->columns[i]}, "t"),
                                  build_value_expression(i, target)));
  }
  return fmt::format("EXISTS (SELECT FROM {} WHERE {}) AND {}",
                     build_values_relation(old_targets, pairs.size()), all_of(pairs), condition);
}

std::vector<AffectedRows> list_affected_rows(const SharedRowSet& rows, const KeyChange& change) {
  const ClassifiedTable& parent = *change.table;
  const std::vector<std::string> columns = get_referenced_columns(rows.get_schema(), parent);
  std::vector<AffectedRows> all;
  for (const auto& [child, key] : list_incoming_keys(rows.get_schema(), parent)) {
    AffectedRows affected{child, key, change.new_values ? key->on_update : key->on_delete,
                          select_columns(change.old_values, columns, key->target_columns)};
    if (change.new_values) {
      affected.new_target =
          select_columns({*change.new_values}, columns, key->target_columns).front();
    }
    // A PERIOD key has no actions, and the stream itself brings the rows of a reference table.
    if (key->has_period || child->role == TableRole::reference ||
        (affected.new_target && affected.old_targets == Keys{*affected.new_target})) {
      continue;
    }
    // The fence rejects the write while a guard is closed, so that it is retried.
    affected.condition = build_local_row_condition(rows, *child, "t", "'open', 'armed', 'closed'");
    if (parent.role == TableRole::tenant) {
      affected.condition +=
          fmt::format(" AND NOT EXISTS (SELECT FROM {} parent WHERE {} AND {})", parent.relation(),
                      build_foreign_key_join(*key, parent, "t", "parent"),
                      build_other_tenant_test(rows.scope, parent, "parent"));
    }
    all.push_back(std::move(affected));
  }
  return all;
}

// PostgreSQL checks NO ACTION keys after all cascades of a statement, so all actions share one. It
// changes a row only once, so it is repeated for a row that has several keys to the parent.
void run_referential_actions(Session& shard, const ClassifiedTable& parent,
                             const std::vector<AffectedRows>& affected) {
  std::vector<std::string> steps;
  std::vector<std::string> results;
  for (const AffectedRows& each : affected) {
    if (!is_restricting(each.action)) {
      results.push_back(fmt::format("EXISTS (TABLE pgreshard_action_{})", steps.size()));
      steps.push_back(fmt::format("pgreshard_action_{} AS ({} RETURNING 1)", steps.size(),
                                  build_action_sql(parent, each)));
    }
  }
  if (steps.empty()) {
    return;
  }
  const std::string statement =
      fmt::format("WITH {} SELECT {}", join_with_commas(steps), any_of(results));
  shard.run(
      "SET LOCAL session_replication_role = origin; SET LOCAL search_path TO DEFAULT; "
      "SET CONSTRAINTS ALL DEFERRED");
  for (std::size_t remaining = steps.size();
       remaining > 0 && shard.run(statement).front().boolean(0);) {
    --remaining;
  }
  shard.run(
      "SET CONSTRAINTS ALL IMMEDIATE; SET LOCAL session_replication_role = replica; "
      "SELECT pg_catalog.set_config('search_path', "
      "pg_catalog.current_setting('pgreshard.search_path'), true)");
}

}  // namespace pgreshard

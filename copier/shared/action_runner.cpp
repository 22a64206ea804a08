#include "copier/shared/action_runner.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <ranges>

#include "copier/backfill/row_transfer.hpp"
#include "copier/shared/shared_row_sql.hpp"
#include "core/ownership/references.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "core/util/bisect.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

// The referenced columns begin with the identity columns.
Key get_action_key(const Table& table, const Key& values) {
  return {values.begin(), values.begin() + std::ssize(get_identity_columns(table))};
}

Keys get_action_keys(const Table& table, const LoggedAction& action) {
  return {get_action_key(table, action.old_values),
          get_action_key(table, action.new_values.value_or(action.old_values))};
}

bool has_affected_rows(Session& shard, const ClassifiedTable& parent,
                       const AffectedRows& affected) {
  return shard
      .run(fmt::format("SELECT EXISTS ({})",
                       build_select_sql(*affected.child, {}, affected.build_condition(parent))))
      .front()
      .boolean(0);
}

// Aborts the savepoint as the foreign key itself would.
void require_no_restriction(Session& shard, const ClassifiedTable& parent,
                            const std::vector<AffectedRows>& affected) {
  for (const AffectedRows& each : affected) {
    if (is_restricting(each.action) && has_affected_rows(shard, parent, each)) {
      throw SqlError(describe_restriction(*each.child, *each.key),
                     {.state = std::string(sqlstate::kIntegrityViolation)});
    }
  }
}

std::vector<AffectedRows> list_dangling_rows(const SharedRowSet& rows, const Scope& tenants,
                                             const KeyChange& change) {
  std::vector<AffectedRows> all = list_affected_rows(rows, change);
  std::erase_if(
      all, [](const AffectedRows& affected) { return affected.child->role != TableRole::tenant; });
  for (AffectedRows& affected : all) {
    affected.condition = all_of({affected.condition, tenants.selects(*affected.child, "t"),
                                 is_dangling(*affected.key, *change.table, "t")});
  }
  return all;
}

}  // namespace

void ActionRunner::run() {
  for_each_action_run(shard, rows, "is_pending", [&](const ActionRun& run) {
    // Deletions can share a statement. An update needs its new key to exist, so it runs alone.
    const std::size_t batch_size = run.actions.front().new_values ? 1 : run.actions.size();
    for (const auto batch : run.actions | std::views::chunk(batch_size)) {
      run_batch(run, {std::from_range, batch});
    }
  });
}

void ActionRunner::run_batch(const ActionRun& run, const std::vector<LoggedAction>& actions) {
  const ClassifiedTable& table = *run.table;
  std::map<Key, RowConflict>& blocked = conflicts[&table];
  const auto block = [&](const LoggedAction& action, const RowConflict& conflict) {
    for (const Key& key : get_action_keys(table, action)) {
      blocked.try_emplace(key, conflict);
    }
  };
  std::vector<LoggedAction> due;
  for (const LoggedAction& action : actions) {
    const Keys keys = get_action_keys(table, action);
    stale.add(table, keys);
    if (blocked.contains(keys.front()) || blocked.contains(keys.back())) {
      block(action, {true, "an earlier change of its key has not been applied", true});
    } else {
      due.push_back(action);
    }
  }
  bisect(due, [&](const std::vector<LoggedAction>& batch) {
    const auto error = try_actions(table, batch, run.is_retry);
    if (error && batch.size() == 1) {
      block(batch.front(), make_row_conflict(true, *error));
    } else if (!error && batch.front().new_values) {
      shard.query("UPDATE pgreshard.referential_actions SET is_pending = false WHERE id = $1",
                  {batch.front().id});
    }
    return error.has_value();
  });
}

// As in one database, a restriction undoes the other keys' actions.
std::optional<SqlError> ActionRunner::try_actions(const ClassifiedTable& parent,
                                                  const std::vector<LoggedAction>& actions,
                                                  bool is_retry) {
  const KeyChange change = make_key_change(parent, actions);
  std::vector<AffectedRows> affected = list_affected_rows(rows, change);
  for (AffectedRows& each : affected) {
    // A key that exists again restricts nothing. By the retry of its deletion it may have new rows.
    if (is_restricting(each.action) || (is_retry && !change.new_values)) {
      each.old_targets = find_missing_on_origin(parent, each);
    }
  }
  Keys keys;
  for (const Key& values : change.old_values) {
    keys.push_back(get_action_key(parent, values));
  }
  return try_in_savepoint(shard, [&] {
    // The lock waits for writers that have just referenced a row, so that the actions see them.
    const Rows locked = shard.run(
        build_select_sql(parent, {}, rows.build_key_condition(parent, keys)) + " FOR UPDATE OF t");
    if (change.new_values && writes_shared_rows && !locked.empty()) {
      update_parent(parent, actions.front());
    }
    run_referential_actions(shard, parent, affected);
    require_no_restriction(shard, parent, affected);
  });
}

// A row that has the new key is one that the origin deleted before.
void ActionRunner::update_parent(const ClassifiedTable& parent, const LoggedAction& action) {
  const Key new_values = action.new_values.value_or(Key{});
  const std::string has_old_key =
      rows.build_key_condition(parent, {get_action_key(parent, action.old_values)});
  const std::string has_new_key =
      rows.build_key_condition(parent, {get_action_key(parent, new_values)});
  const std::vector<std::string> referenced = get_referenced_columns(rows.get_schema(), parent);
  std::vector<std::string> assignments;
  for (const auto& [name, old_value, new_value] :
       std::views::zip(referenced, action.old_values, new_values)) {
    if (old_value != new_value && !parent.column(name).generated) {
      assignments.push_back(fmt::format("{} = {}", quote_name(name),
                                        new_value.transform(quote_literal).value_or("NULL")));
    }
  }
  const auto update = [&] {
    shard.run(fmt::format("UPDATE {} t SET {} WHERE {}", parent.relation(),
                          join_with_commas(assignments), has_old_key));
  };
  shard.run(build_delete_sql(parent, all_of({has_new_key, "NOT " + has_old_key})));
  if (!assignments.empty() && !try_in_savepoint(shard, update)) {
    return;
  }
  // A constraint or a generated column ties the key to other columns. The writer corrects them
  // later.
  std::vector<std::string> others = parent.stored_columns();
  std::erase_if(others, [&](const std::string& name) {
    return std::ranges::contains(referenced, name) || parent.column(name).identity_always;
  });
  if (!others.empty()) {
    assignments.push_back(
        fmt::format("({}) = (SELECT {} FROM pgreshard.referential_actions a, "
                    "json_populate_record(t.*, a.new_row) logged WHERE a.id = {})",
                    format_column_list(others), format_column_list(others, "logged"),
                    quote_literal(action.id)));
  }
  if (!assignments.empty()) {
    update();
  }
}

Keys ActionRunner::find_missing_on_origin(const ClassifiedTable& parent,
                                          const AffectedRows& affected) {
  std::vector<std::string> values;
  for (const std::string& column : affected.key->target_columns) {
    values.push_back(build_value_expression(values.size(), parent.column(column)));
  }
  return origin
      .run(fmt::format("SELECT {} FROM {} WHERE NOT {}", join_with_commas(values),
                       build_values_relation(affected.old_targets, values.size()),
                       has_target(*affected.key, parent, values)))
      .values();
}

void ActionRunner::mark_done() {
  std::vector<std::string> is_retained;
  for (const auto& [table, by_key] : conflicts) {
    std::vector<std::string> key;
    for (const std::string& column : get_identity_columns(*table)) {
      key.push_back("old_values ->> " + quote_literal(column));
    }
    is_retained.push_back(fmt::format(
        "table_name = {0} AND (new_values IS NOT NULL OR ARRAY[{1}] IN (SELECT key FROM "
        "pgreshard.unsynchronized_rows WHERE is_retained AND table_name = {0}))",
        quote_literal(table->name.quoted()), join_with_commas(key)));
  }
  shard.run(
      fmt::format("UPDATE pgreshard.referential_actions SET is_pending = false WHERE is_pending "
                  "AND row_set = {} AND NOT {}",
                  quote_literal(rows.name), any_of(is_retained)));
}

void run_actions_for_arrivals(Session& shard, const SharedRowSet& rows, const Tenants& tenants,
                              Duration max_age) {
  const Scope scope(rows.scope.share_sharding_schema(), tenants);
  const auto run_if_needed = [&](const ClassifiedTable& table,
                                 const std::vector<LoggedAction>& batch) {
    const std::vector<AffectedRows> dangling =
        list_dangling_rows(rows, scope, make_key_change(table, batch));
    const bool is_needed = std::ranges::any_of(
        dangling, [&](const AffectedRows& each) { return has_affected_rows(shard, table, each); });
    if (is_needed && batch.size() == 1) {
      if (const auto error = try_in_savepoint(shard, [&] {
            run_referential_actions(shard, table, dangling);
            require_no_restriction(shard, table, dangling);
          })) {
        spdlog::error(
            "rows of {} on {} refer to a row of {} that was deleted during their cutover: {}; "
            "delete or change them [shared-rows.dangling]",
            describe(tenants), shard.name(), table.name.display(), error->what());
      }
    }
    return is_needed;
  };
  Transaction transaction(shard);
  for_each_action_run(
      shard, rows, fmt::format("stored_at > now() - interval '{} ms'", max_age.count()),
      [&](const ActionRun& run) {
        bisect(run.actions, [&](const auto& batch) { return run_if_needed(*run.table, batch); });
      });
  transaction.commit();
}

}  // namespace pgreshard

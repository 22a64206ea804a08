#include "copier/shared/shared_row_writer.hpp"

#include <fmt/format.h>

#include <deque>
#include <ranges>

#include "copier/backfill/row_transfer.hpp"
#include "copier/references/referenced_rows.hpp"
#include "copier/shared/shared_row_sql.hpp"
#include "core/ownership/references.hpp"
#include "core/util/bisect.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

constexpr std::size_t kSharedRowsPerStatement = 2000;

// An incoming copy will lose its row when its owner runs the action. If there is no action, it may
// keep the row, and need its parent.
std::string_view get_retaining_states(const ForeignKey& key) {
  return is_restricting(key.on_delete) ? "'open', 'armed', 'closed', 'arriving', 'incoming'"
                                       : "'open', 'armed', 'closed', 'arriving'";
}

// The foreign keys and ownership joins from `table` to other rows of the set.
std::vector<ForeignKey> list_shared_parents(const SharedRowSet& rows,
                                            const ClassifiedTable& table) {
  std::vector<ForeignKey> keys = table.foreign_keys;
  for (const OwnerPath& path : table.paths) {
    keys.push_back(get_join(rows.get_schema(), path));
  }
  std::erase_if(keys, [&](const ForeignKey& key) {
    const ClassifiedTable* target = rows.get_schema().find(key.target);
    return target == nullptr || !rows.contains(*target);
  });
  return keys;
}

// For a table with no stored column, whose rows are all equal.
void match_row_count(Session& origin, Session& shard, const Table& table) {
  const std::string count_rows = "SELECT count(*) FROM " + table.relation();
  const std::int64_t missing_count =
      origin.run(count_rows).front().integer(0) - shard.run(count_rows).front().integer(0);
  if (missing_count > 0) {
    shard.run(build_insert_sql(table, Keys(static_cast<std::size_t>(missing_count))));
  } else if (missing_count < 0) {
    shard.run(build_delete_sql(table, fmt::format("t.ctid IN (SELECT ctid FROM {} LIMIT {})",
                                                  table.relation(), -missing_count)));
  }
}

}  // namespace

// All deletions precede all writes, so that a unique value can be used again. A child is deleted
// before its parent, which says whose it is.
void SharedRowWriter::run() {
  for (const auto& [table, blocked] : RowConflicts(conflicts)) {
    retain_parents(*table, {std::from_range, blocked | std::views::keys});
  }
  for (const ClassifiedTable* table : rows.tables) {
    for_each_writable_batch(stale, *table, [&](const Keys& keys) {
      deleted.add(*table, find_deleted_keys(*table, keys));
    });
    if (has_guards) {
      for_each_writable_batch(deleted, *table,
                              [&](const Keys& keys) { retain_referenced_rows(*table, keys); });
    }
  }
  for (const ClassifiedTable* table : rows.tables | std::views::reverse) {
    for_each_writable_batch(deleted, *table, [&](const Keys& keys) {
      shard.run(build_delete_sql(*table, rows.build_key_condition(*table, keys)));
    });
  }
  for (const ClassifiedTable* table : rows.tables) {
    write_table(*table);
  }
  deleted.clear();
}

void SharedRowWriter::for_each_writable_batch(StaleKeys& keys, const ClassifiedTable& table,
                                              const std::function<void(const Keys&)>& each) {
  if (table.stored_columns().empty()) {
    return;
  }
  keys.for_each_batch(table, [&](const Keys& all) {
    for (const auto chunk : all | std::views::chunk(kSharedRowsPerStatement)) {
      Keys batch(std::from_range, chunk);
      if (const auto found = conflicts.find(&table); found != conflicts.end()) {
        std::erase_if(batch, [&](const Key& key) { return found->second.contains(key); });
      }
      if (!batch.empty()) {
        each(batch);
      }
    }
  });
}

// The servers compare the keys, since equal ones can have different texts.
Keys SharedRowWriter::find_deleted_keys(const ClassifiedTable& table, const Keys& keys) {
  const std::vector<std::string> identity = get_identity_columns(table);
  const std::string condition = rows.build_key_condition(table, keys);
  const Keys present = origin.run(build_select_sql(table, identity, condition)).values();
  if (!table.key.empty() && present.size() == keys.size()) {
    return {};
  }
  return shard
      .run(build_select_sql(
          table, identity,
          all_of({condition, "NOT " + build_identity_condition(table, present, "t")})))
      .values();
}

void SharedRowWriter::retain_referenced_rows(const ClassifiedTable& table, const Keys& keys) {
  const std::vector<std::string> identity = get_identity_columns(table);
  // The lock waits for writers that have just referenced a row, so that the search sees them.
  bisect(keys, [&](const Keys& batch) {
    const auto error = try_in_savepoint(shard, [&] {
      shard.run(build_select_sql(table, {}, build_identity_condition(table, batch, "t")) +
                " FOR UPDATE");
    });
    if (error && batch.size() == 1) {
      retain_parents(table, retain_rows(table, batch, make_row_conflict(true, *error)));
    }
    return error.has_value();
  });
  for (const auto& [child, key] : list_incoming_keys(rows.get_schema(), table)) {
    const std::string is_referenced =
        fmt::format("EXISTS (SELECT FROM {} child WHERE {} AND {})", child->relation(),
                    build_foreign_key_join(*key, table, "child", "t"),
                    build_local_row_condition(rows, *child, "child", get_retaining_states(*key)));
    const Rows referenced = shard.run(build_select_sql(
        table, identity, all_of({build_identity_condition(table, keys, "t"), is_referenced})));
    retain_parents(
        table, retain_rows(table, referenced.values(), {true, describe_restriction(*child, *key)}));
  }
}

// Returns those of `keys` that were not yet in conflict.
Keys SharedRowWriter::retain_rows(const ClassifiedTable& table, Keys keys,
                                  const RowConflict& conflict) {
  std::erase_if(
      keys, [&](const Key& key) { return !conflicts[&table].try_emplace(key, conflict).second; });
  return keys;
}

// A queue, because a chain of rows that refer to each other can be very long.
void SharedRowWriter::retain_parents(const ClassifiedTable& table, const Keys& keys) {
  for (std::deque<std::pair<const ClassifiedTable*, Keys>> steps{{&table, keys}}; !steps.empty();
       steps.pop_front()) {
    const auto& [child, children] = steps.front();
    for (const ForeignKey& key :
         children.empty() ? std::vector<ForeignKey>() : list_shared_parents(rows, *child)) {
      const ClassifiedTable& parent = *rows.get_schema().find(key.target);
      const Rows parents = shard.run(build_select_sql(
          parent, get_identity_columns(parent),
          fmt::format("EXISTS (SELECT FROM {} child WHERE {} AND {})", child->relation(),
                      build_identity_condition(*child, children, "child"),
                      build_foreign_key_join(key, parent, "child", "t"))));
      steps.emplace_back(&parent,
                         retain_rows(parent, find_deleted_keys(parent, parents.values()),
                                     {true, fmt::format("a row of {} that stays refers to it",
                                                        child->name.display())}));
    }
  }
}

void SharedRowWriter::write_table(const ClassifiedTable& table) {
  if (table.stored_columns().empty() && stale.has(table)) {
    match_row_count(origin, shard, table);
  }
  Keys rejected;
  for_each_writable_batch(stale, table, [&](const Keys& keys) {
    const std::string condition = rows.build_key_condition(table, keys);
    const Keys values =
        origin.run(build_select_sql(table, table.stored_columns(), condition)).values();
    bisect(group_by_key(table, values), [&](const std::vector<Keys>& batch) {
      const bool has_failed =
          try_write_rows(table, {std::from_range, batch | std::views::join}).has_value();
      if (has_failed && batch.size() == 1) {
        rejected.append_range(batch.front());
      }
      return has_failed;
    });
    if (has_guards && table.role == TableRole::tenant) {
      ReferencedRows(rows.scope).copy_referenced_by(origin, shard, table, condition);
    }
  });
  // The conflicting row may have been written since, or be one of these.
  bisect(group_by_key(table, rejected), [&](const std::vector<Keys>& batch) {
    const auto error = try_write_rows(table, {std::from_range, batch | std::views::join});
    if (error && batch.size() == 1) {
      conflicts[&table][select_identities(table, batch.front()).front()] = *error;
    }
    return error.has_value();
  });
}

std::optional<RowConflict> SharedRowWriter::try_write_rows(const ClassifiedTable& table,
                                                           const Keys& values) {
  const Keys keys = select_identities(table, values);
  const std::string has_key = build_identity_condition(table, keys, "t");
  if (table.role == TableRole::tenant &&
      !shard
           .run(build_select_sql(
               table, {}, all_of({has_key, build_other_tenant_test(rows.scope, table, "t")})))
           .empty()) {
    return RowConflict{false, "a row of another tenant has the same key"};
  }
  std::optional<SqlError> error;
  if (!table.key.empty()) {
    error = try_in_savepoint(shard, [&] { shard.run(build_upsert_sql(table, values)); });
    if (!error) {
      return std::nullopt;
    }
  }
  if (!error || error->is(sqlstate::kIntegrityViolation)) {
    // Rows that have swapped a unique value cannot be updated one by one. A row whose period has
    // changed has a new key, which overlaps its old one.
    const std::string replaced =
        table.has_temporal_key() ? joins_values(table, table.key, true, keys, "t") : has_key;
    error = try_in_savepoint(shard, [&] {
      shard.run(build_delete_sql(table, replaced) + ";" + build_insert_sql(table, values));
    });
  }
  if (error && error->is(sqlstate::kSyntaxOrAccessRuleViolation)) {
    throw SqlError(*error);  // the schemas differ, so every row would fail
  }
  return error.transform([](const SqlError& failure) { return make_row_conflict(false, failure); });
}

}  // namespace pgreshard

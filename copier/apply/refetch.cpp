#include "copier/apply/refetch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "copier/apply/rejection.hpp"
#include "copier/backfill/row_transfer.hpp"
#include "copier/references/other_tenants.hpp"
#include "copier/references/replicated_parent_rows.hpp"
#include "core/ownership/references.hpp"
#include "core/postgres/cursor.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

Keys subtract_keys(Keys first, Keys second) {
  std::sort(first.begin(), first.end());
  std::sort(second.begin(), second.end());
  first.erase(std::unique(first.begin(), first.end()), first.end());
  Keys result;
  std::set_difference(first.begin(), first.end(), second.begin(), second.end(),
                      std::back_inserter(result));
  return result;
}

}  // namespace

void Refetch::run() {
  std::vector<const ClassifiedTable*> tables;
  for (const ClassifiedTable* table : scope.sharding_schema().with_role(TableRole::tenant)) {
    for (const OwnerPath& path : scope.paths(*table)) {
      if (!state.of(*table).copied.empty()) {
        mark_owned_rows(scope, source, destination, stale, *table, path, [&](const Keys& parents) {
          key_filter.insert(scope.sharding_schema().tables[path.parent], path.parent_columns,
                            parents);
        });
      }
    }
    if (stale.has(*table)) {
      tables.push_back(table);
    }
    if (reference_monitor.concerns(*table)) {
      stale.for_each_batch(*table, [&](const Keys& keys) {
        reference_monitor.examine(source, destination, *table, keys);
      });
    }
  }
  // Children are deleted first, while their parents still identify their tenant. All deletions
  // precede all inserts, so that no unique value exists twice.
  std::for_each(tables.rbegin(), tables.rend(), [&](const ClassifiedTable* table) {
    stale.for_each_batch(*table, [&](const Keys& keys) {
      remove(*table,
             scope.has_replicated_parents(*table)
                 ? ReplicatedParentRows{scope, *table, source, destination}.find_deleted_keys(keys)
                 : keys);
    });
  });
  for (const ClassifiedTable* table : tables) {
    if (!scope.has_replicated_parents(*table) || !update_in_place(*table)) {
      fetch(*table);
    }
  }
  for (const ClassifiedTable* table : tables) {
    copy_referenced_rows(*table);
  }
  stale.clear();
}

// Compares the stale parents' join columns before and after, so an ordinary update of a parent
// costs nothing for its children.
void mark_owned_rows(const Scope& scope, Session& source, Session& destination, StaleKeys& stale,
                     const ClassifiedTable& child, const OwnerPath& path,
                     const std::function<void(const Keys&)>& on_parents) {
  const ClassifiedTable& parent = scope.sharding_schema().tables[path.parent];

  const auto mark = [&](Session& side, const Keys& joined) {
    if (joined.empty()) {
      return;
    }
    const std::string children =
        all_of({build_children_condition(scope.sharding_schema(), child, path, joined, "t"),
                scope.holds(child, "t")});
    for_each_batch(side, build_select_sql(child, get_identity_columns(child), children),
                   [&](const Keys& keys) { stale.add(child, keys); });
  };
  stale.for_each_batch(parent, [&](const Keys& keys) {
    const std::string query = build_select_sql(
        parent, path.parent_columns,
        all_of({build_identity_condition(parent, keys, "t"), scope.holds(parent, "t")}));
    source.send(query);
    const Keys before = destination.run(query).values();
    const Keys after = source.receive().values();
    if (on_parents) {
      on_parents(after);
    }
    mark(destination, subtract_keys(before, after));
    mark(source, subtract_keys(after, before));
  });
}

void Refetch::remove(const ClassifiedTable& table, const Keys& keys) {
  std::string ours = scope.holds(table, "t");
  if (state.stream->needs_repair && !scope.sharding_schema().can_be_ownerless(table)) {
    // The schema allows no ownerless row here, so this is a copied row whose parent was deleted.
    ours = fmt::format("({} OR {} IS NULL)", ours,
                       build_part_expression(scope.sharding_schema(), table, "t"));
  }
  destination.run(
      build_delete_sql(table, all_of({build_identity_condition(table, keys, "t"), ours,
                                      build_not_other_tenant_condition(scope, table)})));
}

// If the update fails, this deletes the stale rows instead.
bool Refetch::update_in_place(const ClassifiedTable& table) {
  const ReplicatedParentRows rows{scope, table, source, destination};
  bool updated = true;
  stale.for_each_batch(table, [&](const Keys& keys) {
    updated = updated && rows.update(keys, state.of(table).build_copied_rows_condition(table));
  });
  if (!updated) {
    stale.for_each_batch(table, [&](const Keys& keys) { remove(table, keys); });
  }
  return updated;
}

void Refetch::fetch(const ClassifiedTable& table) {
  bool first_batch = true;
  stale.for_each_batch(table, [&](const Keys& keys) {
    key_filter.insert(table, table.key, keys);
    // Two spellings of one key, such as 1.0 and 1.00, can be in different batches.
    if (!std::exchange(first_batch, false)) {
      remove(table, keys);
    }
    if (referenced_rows.is_referenced(table)) {
      ReferencedRows::delete_newly_owned_rows(source, destination, scope, table, keys);
    }
    const std::string rows = all_of(
        {build_scope_condition(table, keys), state.of(table).build_copied_rows_condition(table)});
    diagnose_rejected_row(
        stream_config, table, [&] { return std::string(rows); },
        [&] { copy_rows(source, destination, table, rows); });
  });
}

void Refetch::copy_referenced_rows(const ClassifiedTable& table) {
  if (referenced_rows.get_references_from(table).empty() && !referenced_rows.is_referenced(table)) {
    return;
  }
  stale.for_each_batch(table, [&](const Keys& keys) {
    referenced_rows.copy_referenced_by(source, destination, table,
                                       build_scope_condition(table, keys));
    referenced_rows.keep_unowned_rows(source, destination, scope, table, keys);
  });
}

std::string Refetch::build_scope_condition(const ClassifiedTable& table, const Keys& keys) const {
  return all_of({build_identity_condition(table, keys, "t"), scope.holds(table, "t")});
}

}  // namespace pgreshard

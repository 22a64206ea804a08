#include "copier/references/referenced_rows.hpp"

#include <fmt/format.h>

#include <deque>

#include "copier/apply/rejection.hpp"
#include "copier/backfill/row_transfer.hpp"
#include "copier/references/replicated_parent_rows.hpp"
#include "copier/references/temporal_targets.hpp"
#include "copier/sql/temporal_key_name.hpp"
#include "core/ownership/references.hpp"
#include "core/postgres/cursor.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

bool may_lead_to_referenced_row(const ShardingSchema& sharding_schema,
                                const ReferencedRows::Reference& reference) {
  if (reference.to->role != TableRole::tenant) {
    return reference.to->role == TableRole::copy_referenced;
  }
  return sharding_schema.can_be_ownerless(*reference.to) &&
         (!stays_within_tenant(sharding_schema, *reference.from, *reference.key, *reference.to) ||
          sharding_schema.can_be_ownerless(*reference.from));
}

// The split tenants that have buckets in the scope, and whose rows of `table` are replicated
// parents from outside it.
Tenants list_split_bases(const Scope& scope, const ClassifiedTable& table) {
  Tenants bases = table.replicated_for;
  std::erase_if(bases, [&](const TenantId& base) {
    return scope.is_inverse() || !scope.has_part_of(base) || scope.has(base.text);
  });
  return bases;
}

std::string build_key_array(const Table& table) {
  std::vector<std::string> values;
  for (const std::string& column : get_identity_columns(table)) {
    values.push_back(format_column_list({column}, "t") + "::text");
  }
  return fmt::format("ARRAY[{}]", join_with_commas(values));
}

// The foreign-key values of the table's rows for which the destination has no referenced row.
std::string build_dangling_values_query(const ReferencedRows::Reference& reference,
                                        const std::string& condition) {
  return fmt::format("SELECT DISTINCT {} FROM {} t WHERE {} AND {}",
                     format_column_list(reference.key->columns, "t"), reference.from->relation(),
                     condition, is_dangling(*reference.key, *reference.to, "t"));
}

Keys find_absent_values(Session& destination, const ReferencedRows::Reference& reference,
                        const Keys& values) {
  std::vector<std::string> typed;
  for (std::size_t i = 0; i < reference.key->columns.size(); ++i) {
    typed.push_back(
        build_value_expression(i, reference.to->column(reference.key->target_columns[i])));
  }
  return destination
      .run(fmt::format("SELECT {} FROM {} WHERE NOT {}", join_with_commas(typed),
                       build_values_relation(values, typed.size()),
                       has_target(*reference.key, *reference.to, typed)))
      .values();
}

// What follows ON CONFLICT to name the key that `reference` refers to.
std::string get_conflict_target(Session& destination, const ReferencedRows::Reference& reference) {
  if (!reference.key->has_period) {
    return fmt::format("({})", format_column_list(reference.key->target_columns));
  }
  const Rows names =
      destination.query(std::string(sql::temporal_key_name),
                        {reference.to->name.quoted(), format_array(reference.key->target_columns)});
  return "ON CONSTRAINT " + quote_name(names.front().view(0));
}

}  // namespace

ReferencedRows::ReferencedRows(const Scope& scope)
    : scope_(scope),
      sharding_schema_(scope.sharding_schema()),
      from_(sharding_schema_.tables.size()),
      to_(sharding_schema_.tables.size()) {
  const ShardingSchema& sharding_schema = sharding_schema_;
  for (const ClassifiedTable& table : sharding_schema.tables) {
    for (const ForeignKey& key : table.foreign_keys) {
      const Reference reference{&table, &key, sharding_schema.find(key.target)};
      if (reference.to != nullptr && (may_lead_to_referenced_row(sharding_schema, reference) ||
                                      !list_split_bases(scope, *reference.to).empty())) {
        from_[sharding_schema.index_of(table)].push_back(reference);
        to_[sharding_schema.index_of(*reference.to)].push_back(reference);
      }
    }
  }
}

void ReferencedRows::copy_referenced_rows(Session& source, Session& destination,
                                          const Reference& reference, const Keys& values) const {
  // A queue, because a chain of rows that reference each other can be very long.
  std::deque<std::pair<Reference, Keys>> expected;
  expected.emplace_back(
      reference, values.empty() ? values : find_absent_values(destination, reference, values));
  for (; !expected.empty(); expected.pop_front()) {
    const auto& [step, missing] = expected.front();
    if (missing.empty()) {
      continue;
    }
    const ClassifiedTable& table = *step.to;
    std::string added =
        all_of({joins_values(table, step.key->target_columns, step.key->has_period, missing, "t"),
                build_copyable_condition(destination, table)});
    if (step.key->has_period) {
      TemporalTargets targets =
          prepare_temporal_targets(source, destination, table, step.key->target_columns, added);
      added = build_values_condition(table, step.key->target_columns, targets.absent_keys, "t");
      expected.emplace_back(step, std::move(targets.deleted_keys));
    }
    const Keys rows = source.run(build_select_sql(table, table.stored_columns(), added)).values();
    if (rows.empty()) {
      continue;
    }
    // Another move may be borrowing the same row.
    const std::string insert = fmt::format(
        "WITH added AS ({} ON CONFLICT {} DO NOTHING RETURNING {} AS key) "
        "INSERT INTO pgreshard.borrowed_rows SELECT {}, key FROM added WHERE {}",
        build_insert_sql(table, rows), get_conflict_target(destination, step),
        build_key_array(table), quote_literal(table.name.quoted()),
        table.role == TableRole::tenant && sharding_schema_.can_be_ownerless(table));
    explain_constraint_errors(source, destination, table, added, [&] { destination.run(insert); });
    for (const Reference& next : get_references_from(table)) {
      expected.emplace_back(next,
                            destination.run(build_dangling_values_query(next, added)).values());
    }
  }
}

void ReferencedRows::copy_referenced_by(Session& source, Session& destination,
                                        const ClassifiedTable& table,
                                        const std::string& condition) const {
  for (const Reference& reference : get_references_from(table)) {
    for_each_batch(
        destination, build_dangling_values_query(reference, condition),
        [&](const Keys& values) { copy_referenced_rows(source, destination, reference, values); });
  }
}

void ReferencedRows::keep_unowned_rows(Session& source, Session& destination, const Scope& scope,
                                       const ClassifiedTable& table, const Keys& keys) const {
  const std::string disowned =
      all_of({build_identity_condition(table, keys, "t"), build_ownerless_condition(table)});
  for (const Reference& reference : to_.at(sharding_schema_.index_of(table))) {
    const Keys values =
        source.run(build_select_sql(table, reference.key->target_columns, disowned)).values();
    if (!values.empty()) {
      const std::string pointing = all_of({joins_values(*reference.from, reference.key->columns,
                                                        reference.key->has_period, values, "t"),
                                           any_of({scope.holds(*reference.from, "t"),
                                                   build_ownerless_condition(*reference.from)})});
      copy_referenced_rows(
          source, destination, reference,
          destination.run(build_dangling_values_query(reference, pointing)).values());
    }
  }
}

void ReferencedRows::delete_newly_owned_rows(Session& source, Session& destination,
                                             const Scope& scope, const ClassifiedTable& table,
                                             const Keys& keys) {
  const std::vector<std::string> identity = get_identity_columns(table);
  const std::string recorded =
      fmt::format("b.table_name = {} AND b.key = {}", quote_literal(table.name.quoted()),
                  build_key_array(table));
  const Keys referenced_rows =
      destination
          .run(build_select_sql(
              table, identity,
              fmt::format("{} AND EXISTS (SELECT FROM pgreshard.borrowed_rows b WHERE {} OFFSET 0)",
                          build_identity_condition(table, keys, "t"), recorded)))
          .values();
  if (referenced_rows.empty()) {
    return;
  }
  const Keys claimed =
      source
          .run(build_select_sql(table, identity,
                                all_of({build_identity_condition(table, referenced_rows, "t"),
                                        scope.holds(table, "t")})))
          .values();
  // The destination may have assigned the row to one of its own tenants since it was copied.
  const std::string unowned =
      any_of({scope.holds(table, "t"),
              build_owner_expression(scope.sharding_schema(), table, "t") + " IS NULL"});
  destination.run(fmt::format(
      "WITH t AS ({} RETURNING {}) DELETE FROM pgreshard.borrowed_rows b USING t WHERE {}",
      build_delete_sql(table, all_of({build_identity_condition(table, claimed, "t"), unowned})),
      format_column_list(identity, "t"), recorded));
}

std::string ReferencedRows::build_copyable_condition(Session& destination,
                                                     const ClassifiedTable& table) const {
  Tenants bases = list_split_bases(scope_, table);
  std::erase_if(bases, [&](const TenantId& base) {
    return destination.run(build_lock_replica_sql(base)).empty();
  });
  return bases.empty() ? build_ownerless_condition(table)
                       : any_of({build_ownerless_condition(table),
                                 scope_.with_tenants(bases).holds(table, "t")});
}

// A reference row is not one of them: its stream brings it, and a second writer could undo a
// deletion.
std::string ReferencedRows::build_ownerless_condition(const ClassifiedTable& table) const {
  if (table.role != TableRole::tenant) {
    return "true";
  }
  const std::string has_no_owner =
      build_owner_expression(sharding_schema_, table, "t") + " IS NULL";
  return sharding_schema_.has_reference_rows(table)
             ? all_of({has_no_owner,
                       "NOT " +
                           Scope::reference_rows(scope_.share_sharding_schema()).holds(table, "t")})
             : has_no_owner;
}

}  // namespace pgreshard

#include "copier/references/cross_tenant_reference_monitor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/ownership/references.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {

void CrossTenantReferenceMonitor::start(const Scope& tenants, bool together) {
  stop();
  scope_ = tenants;
  together_ = together;
  const ShardingSchema& sharding_schema = tenants.sharding_schema();
  for (const ClassifiedTable* table : sharding_schema.with_role(TableRole::tenant)) {
    for (const ForeignKey& key : table->foreign_keys) {
      const ClassifiedTable* target = sharding_schema.find(key.target);
      if (target != nullptr && target->role == TableRole::tenant &&
          !stays_within_tenant(sharding_schema, *table, key, *target)) {
        references_.push_back({table, &key, target});
      }
    }
  }
}

bool CrossTenantReferenceMonitor::concerns(const ClassifiedTable& table) const {
  return std::ranges::any_of(references_, [&](const Reference& reference) {
    return reference.from == &table || reference.to == &table;
  });
}

void CrossTenantReferenceMonitor::examine(Session& source, Session& destination,
                                          const ClassifiedTable& table, const Keys& keys) {
  if (found_ || keys.empty()) {
    return;
  }
  std::vector<std::string> searches;
  std::map<std::vector<std::string>, Keys> changed_owners;  // by the columns that are referenced
  for (const Reference& reference : references_) {
    if (reference.from == &table) {
      searches.push_back(
          build_cross_tenant_condition(reference, build_identity_condition(table, keys, "t")));
    }
    if (reference.to == &table) {
      const auto [values, is_new] = changed_owners.try_emplace(reference.key->target_columns);
      if (is_new) {
        values->second = find_owner_changes(source, destination, table, *reference.key, keys);
      }
      if (!values->second.empty()) {
        searches.push_back(build_cross_tenant_condition(
            reference, joins_values(*reference.from, reference.key->columns,
                                    reference.key->has_period, values->second, "t")));
      }
    }
  }
  found_ = !searches.empty() && source.run("SELECT " + any_of(searches)).front().boolean(0);
}

// Whether one of these rows is the scope's, and references another tenant's.
std::string CrossTenantReferenceMonitor::build_cross_tenant_condition(
    const Reference& reference, const std::string& rows) const {
  const ShardingSchema& sharding_schema = scope_->sharding_schema();
  // Of the several owners that a PERIOD path can give a row, pgreshard_owner may be the outside
  // one.
  const bool is_any_owner_external =
      together_ && reference.key->has_period && !reference.from->paths.empty();
  return fmt::format(
      "EXISTS (SELECT FROM (SELECT {}, {} AS pgreshard_owner FROM {} t WHERE {} AND {} OFFSET 0) t "
      "WHERE EXISTS (SELECT FROM {} target WHERE {} AND {} "
      "AND ({})::text COLLATE \"C\" {} OFFSET 0) OFFSET 0)",
      format_column_list(reference.key->columns, "t"),
      build_owner_expression(sharding_schema, *reference.from, "t"), reference.from->relation(),
      rows, scope_->holds(*reference.from, "t"), reference.to->relation(),
      build_foreign_key_join(*reference.key, *reference.to, "t", "target"),
      together_ ? "NOT " + scope_->holds(*reference.to, "target") : "true",
      build_owner_expression(sharding_schema, *reference.to, "target"),
      is_any_owner_external ? "IS NOT NULL" : "<> t.pgreshard_owner::text");
}

// The values in the target columns of `key` of the scope's rows among `keys`, where the source has
// another owner.
Keys CrossTenantReferenceMonitor::find_owner_changes(Session& source, Session& destination,
                                                     const ClassifiedTable& table,
                                                     const ForeignKey& key,
                                                     const Keys& keys) const {
  const std::vector<std::string>& columns = key.target_columns;
  const auto with_owners = [&](Session& side, const std::string& rows) {
    return side
        .run(fmt::format("SELECT {}, {} FROM {} t WHERE {}", format_column_list(columns, "t"),
                         build_owner_expression(scope_->sharding_schema(), table, "t"),
                         table.relation(), rows))
        .values();
  };
  const Keys before = with_owners(
      destination, all_of({build_identity_condition(table, keys, "t"), scope_->holds(table, "t")}));
  if (before.empty()) {
    return {};
  }
  Keys after = with_owners(source, joins_values(table, columns, key.has_period, before, "t"));
  const std::set<Key> same(before.begin(), before.end());
  std::erase_if(after, [&](const Key& row) { return same.contains(row); });
  return after;
}

}  // namespace pgreshard

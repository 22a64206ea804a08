#include "operations/sampling/transaction_classifier.hpp"

#include <algorithm>
#include <ranges>

#include "core/ownership/classification/owner_paths.hpp"
#include "planner/placement/tenant_groups.hpp"

namespace pgreshard {
namespace {

// Whether rows of `table` are owned through rows that reference them, and so can be written first.
bool is_owned_by_referencing_rows(const ShardingSchema& sharding_schema,
                                  const ClassifiedTable& table) {
  return std::ranges::any_of(table.paths, [&](const OwnerPath& path) {
    const ClassifiedTable& parent = sharding_schema.tables.at(path.parent);
    const auto is_reverse_key = [&](const ForeignKey& key) {
      return key.target == table.name && is_same_join(key, path.parent_columns, path.columns);
    };
    return std::ranges::any_of(parent.foreign_keys, is_reverse_key) ||
           (path.columns == table.key && !is_unique(parent, path.parent_columns)) ||
           is_owned_by_referencing_rows(sharding_schema, parent);
  });
}

// Whether `action` can cause `write`. `set_columns` are those that SET NULL would set.
bool can_set_columns(ReferentialAction action, const std::vector<std::string>& set_columns,
                     const RowWrite& write) {
  return write.operation == RowOperation::update &&
         (action == ReferentialAction::set_default ||
          (action == ReferentialAction::set_null && contains_all(write.null_columns, set_columns)));
}

bool matches_delete_action(const ForeignKey& key, const RowWrite& write) {
  return key.on_delete == ReferentialAction::cascade
             ? write.operation == RowOperation::remove
             : can_set_columns(key.on_delete, key.columns_set_on_delete, write);
}

bool matches_update_action(const ForeignKey& key, const RowWrite& write) {
  return key.on_update == ReferentialAction::cascade
             ? write.operation == RowOperation::update
             : can_set_columns(key.on_update, key.columns, write);
}

void record_cascade_source(TransactionSummary& summary, const RowWrite& write) {
  if (write.operation == RowOperation::remove) {
    summary.cascading_deletes.insert(write.table);
  }
  for (const std::string& column : write.changed_key_columns) {
    summary.cascading_column_changes.emplace(write.table, column);
  }
}

TableIndexes unite_tables(TableIndexes tables, const TableIndexes& others) {
  tables.insert_range(others);
  return tables;
}

}  // namespace

TransactionClassifier::TransactionClassifier(const ShardingSchema& sharding_schema,
                                             const std::vector<Tenants>& together)
    : sharding_schema_(sharding_schema) {
  for (const Tenants& group : merge_groups(together)) {
    for (const TenantId& tenant : group) {
      groups_.emplace(tenant, group.front());
    }
  }
  for (const ClassifiedTable& table : sharding_schema.tables) {
    table_indexes_.emplace(table.name, sharding_schema.index_of(table));
  }
}

void TransactionClassifier::add_write(TransactionSummary& summary, const RowWrite& write) const {
  if (write.operation == RowOperation::update &&
      sharding_schema_.tables.at(write.table).role == TableRole::copy_referenced) {
    summary.updated_immutable_tables.insert(write.table);
  }
  // Each shard runs the referential actions of a reference row for its own tenants.
  if (is_referential_action(summary, write)) {
    record_cascade_source(summary, write);
    return;
  }
  // A tenant in placement.together may have to share another shard than home.
  if (write.created_tenant && !groups_.contains(*write.created_tenant) &&
      summary.created_tenants.size() < TransactionSummary::kMaxTenants) {
    summary.created_tenants.insert(*write.created_tenant);
  }
  for (const RowOwner& owner : write.owners) {
    if (owner.kind == RowOwner::Kind::tenant) {
      summary.tenant_tables.insert(write.table);
      add_part(summary, owner.part);
    } else if (owner.kind == RowOwner::Kind::reference) {
      summary.reference_tables.insert(write.table);
      record_cascade_source(summary, write);
    } else if (owner.kind == RowOwner::Kind::none) {
      summary.unowned_tables.insert(write.table);
    }
  }
}

// The stream has no foreign key values of a deleted row, so this compares tables and operations.
bool TransactionClassifier::is_referential_action(const TransactionSummary& summary,
                                                  const RowWrite& write) const {
  if (summary.cascading_deletes.empty() && summary.cascading_column_changes.empty()) {
    return false;
  }
  const auto is_caused_by = [&](const ForeignKey& key) {
    const auto target = table_indexes_.find(key.target);
    if (target == table_indexes_.end()) {
      return false;
    }
    const auto is_changed = [&](const std::string& column) {
      return summary.cascading_column_changes.contains({target->second, column});
    };
    return (summary.cascading_deletes.contains(target->second) &&
            matches_delete_action(key, write)) ||
           (std::ranges::any_of(key.target_columns, is_changed) &&
            matches_update_action(key, write));
  };
  return std::ranges::any_of(sharding_schema_.tables.at(write.table).foreign_keys, is_caused_by);
}

void TransactionClassifier::add_part(TransactionSummary& summary, const TenantId& part) const {
  const auto found = groups_.find(part);
  const TenantId& group = found == groups_.end() ? part : found->second;
  if (summary.parts_by_group.size() < TransactionSummary::kMaxTenants) {
    summary.parts_by_group.try_emplace(group, part);
  } else if (!summary.parts_by_group.contains(group)) {
    summary.has_omitted_tenants = true;
  }
}

std::vector<TransactionFinding> TransactionClassifier::classify(
    const TransactionSummary& summary) const {
  std::vector<TransactionFinding> findings = classify_tenant_writes(summary);
  if (!summary.updated_immutable_tables.empty()) {
    findings.push_back({FindingKind::copy_referenced_update, summary.updated_immutable_tables});
  }
  std::map<FindingKind, TableIndexes> unowned;
  for (const std::size_t table : summary.unowned_tables) {
    unowned[is_owned_by_referencing_rows(sharding_schema_, sharding_schema_.tables.at(table))
                ? FindingKind::unattached_row
                : FindingKind::unowned_row]
        .insert(table);
  }
  for (const auto& [kind, tables] : unowned) {
    findings.push_back({kind, tables});
  }
  return findings;
}

std::vector<TransactionFinding> TransactionClassifier::classify_tenant_writes(
    const TransactionSummary& summary) const {
  const bool has_reference_rows = !summary.reference_tables.empty();
  const std::size_t part_count = summary.parts_by_group.size();
  if (part_count == 0 || (part_count == 1 && !has_reference_rows)) {
    return {};
  }
  const Tenants parts = summary.parts_by_group | std::views::values | std::ranges::to<Tenants>();
  const TableIndexes all_tables = unite_tables(summary.tenant_tables, summary.reference_tables);
  const auto is_created = [&](const TenantId& part) {
    return summary.created_tenants.contains(part);
  };
  // A tenant with no route is on home, where the reference rows are written too.
  if (!summary.has_omitted_tenants && std::ranges::all_of(parts, is_created)) {
    return {{FindingKind::sign_up, all_tables, {parts.front()}}};
  }
  std::vector<TransactionFinding> findings;
  const TenantId first_tenant = get_tenant_of_part(sharding_schema_.splits, parts.front());
  const auto other_tenant = std::ranges::find_if(parts, [&](const TenantId& part) {
    return get_tenant_of_part(sharding_schema_.splits, part) != first_tenant;
  });
  if (other_tenant != parts.end()) {
    findings.push_back(
        {FindingKind::two_tenants, summary.tenant_tables, {parts.front(), *other_tenant}});
  } else if (part_count > 1) {
    findings.push_back({FindingKind::two_buckets, summary.tenant_tables, {parts[0], parts[1]}});
  }
  if (has_reference_rows) {
    findings.push_back({FindingKind::tenant_and_reference, all_tables, {parts.front()}});
  }
  return findings;
}

}  // namespace pgreshard

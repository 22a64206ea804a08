#include "operations/rules/rule_inference.hpp"

#include <algorithm>

#include "core/ownership/classification/classification.hpp"
#include "core/ownership/classification/owner_paths.hpp"

namespace pgreshard {
namespace {

bool gives_each_row_a_tenant(const ShardingSchema& sharding_schema, const ForeignKey& key) {
  const ClassifiedTable* parent = sharding_schema.find(key.target);
  if (parent == nullptr) {
    return false;
  }
  return parent->role == TableRole::tenant
             ? !sharding_schema.can_be_ownerless(*parent) && sharding_schema.has_one_owner(*parent)
             : key.target_columns == std::vector{parent->tenant_column};
}

// Keys to different parents must agree on the tenant, or the row could not move at all. Two keys to
// one parent, such as a sender and a recipient, leave the owner open.
const ClassifiedTable* find_certain_parent(const ShardingSchema& sharding_schema,
                                           const Table& table) {
  const ClassifiedTable* chosen = nullptr;
  for (const ForeignKey& key : table.foreign_keys) {
    if (!key.validated || key.has_period || !are_all_not_null(table, key.columns) ||
        !gives_each_row_a_tenant(sharding_schema, key)) {
      continue;
    }
    const auto mandatory_count = std::ranges::count_if(table.foreign_keys, [&](const auto& other) {
      return other.target == key.target && are_all_not_null(table, other.columns);
    });
    if (mandatory_count > 1) {
      return nullptr;
    }
    const ClassifiedTable* parent = sharding_schema.find(key.target);
    if (chosen == nullptr || (chosen->tenant_column.empty() && !parent->tenant_column.empty())) {
      chosen = parent;
    }
  }
  return chosen;
}

// A shard that still has the table, with its fence, would refuse every command without the rule.
void remove_unused_rules(const std::vector<Catalog>& catalogs, const TenancyConfig& tenancy,
                         RuleDocument& document) {
  auto unused = document.inferred_parents;
  for (const Catalog& catalog : catalogs) {
    if (unused.empty()) {
      return;
    }
    const Classification classification = classify(catalog, tenancy);
    for (const ClassifiedTable& table : classification.sharding_schema->tables) {
      unused.erase(table.name.quoted());
    }
  }
  std::erase_if(document.inferred_parents,
                [&](const auto& rule) { return unused.contains(rule.first); });
}

}  // namespace

void update_inferred_rules(const Config& config, const std::vector<Catalog>& catalogs,
                           const std::function<bool(const QualifiedName&)>& is_eligible,
                           RuleDocument& document) {
  const Catalog& catalog = catalogs.front();
  TenancyConfig tenancy = apply_rule_document(config, document).tenancy;
  remove_unused_rules(catalogs, tenancy, document);
  Classification classification;
  const auto classify_with_document = [&] {
    tenancy = apply_rule_document(config, document).tenancy;
    classification = classify(catalog, tenancy);
  };
  // A table with no rule may be the one that a `local` or `reference` rule named before a rename.
  if (std::ranges::any_of(find_rules_without_table(tenancy, catalog),
                          [](const TableRule& rule) { return rule.role != TableRole::tenant; })) {
    return;
  }
  for (bool has_new_rule = true; has_new_rule;) {
    classify_with_document();
    has_new_rule = false;
    for (const Table& table : catalog.tables) {
      if (!classification.tables_without_rule.contains(table.name) || !is_eligible(table.name)) {
        continue;
      }
      if (const Table* parent = find_certain_parent(*classification.sharding_schema, table)) {
        has_new_rule |=
            document.inferred_parents.emplace(table.name.quoted(), parent->name.quoted()).second;
      }
    }
  }
}

std::vector<TableRule> find_rules_without_table(const TenancyConfig& tenancy,
                                                const Catalog& catalog) {
  std::vector<TableRule> rules;
  std::ranges::copy_if(tenancy.tables, std::back_inserter(rules), [&](const TableRule& rule) {
    return !rule.is_optional && resolve_table(catalog.tables, rule.table.name) == nullptr &&
           resolve_table(catalog.foreign_tables, rule.table.name) == nullptr &&
           resolve_table(catalog.materialized_views, rule.table.name) == nullptr;
  });
  return rules;
}

}  // namespace pgreshard

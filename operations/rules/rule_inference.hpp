#pragma once

#include <functional>

#include "core/config/rules/rule_document.hpp"
#include "core/postgres/catalog.hpp"

// The rules that a catalog makes certain. These functions only compute.
namespace pgreshard {

// Adds a `via` rule for each table of home that has no rule, that `is_eligible` accepts, and
// that has a validated NOT NULL foreign key to a table whose rows all have a tenant. Removes the
// inferred rules that fit on no shard. `catalogs` has each shard's, and home's first. `config`
// supplies the file that `document` is applied to.
void update_inferred_rules(const Config& config, const std::vector<Catalog>& catalogs,
                           const std::function<bool(const QualifiedName&)>& is_eligible,
                           RuleDocument& document);

// The rules of `tenancy` that are not optional and name no relation of `catalog`.
std::vector<TableRule> find_rules_without_table(const TenancyConfig& tenancy,
                                                const Catalog& catalog);

}  // namespace pgreshard

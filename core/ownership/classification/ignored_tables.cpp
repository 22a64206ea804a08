#include "core/ownership/classification/ignored_tables.hpp"

#include <algorithm>

namespace pgreshard {

Catalog read_managed_catalog(Session& session, const TenancyConfig& tenancy) {
  Catalog catalog = read_catalog(session);
  if (!tenancy.ignored.empty()) {
    ignore_relations(catalog, [&](const QualifiedName& name) { return tenancy.is_ignored(name); });
  }
  return catalog;
}

void ignore_relations(Catalog& catalog,
                      const std::function<bool(const QualifiedName&)>& is_ignored) {
  IgnoredObjects& ignored = catalog.ignored;
  for (std::vector<Table>* relations :
       {&catalog.tables, &catalog.foreign_tables, &catalog.materialized_views}) {
    const auto matched = std::ranges::stable_partition(
        *relations, [&](const Table& table) { return !is_ignored(table.name); });
    ignored.relations.append_range(matched);
    relations->erase(matched.begin(), matched.end());
  }
  for (Table& table : catalog.tables) {
    const auto matched = std::ranges::stable_partition(
        table.foreign_keys, [&](const ForeignKey& key) { return !is_ignored(key.target); });
    for (const ForeignKey& key : matched) {
      ignored.incoming_keys.emplace_back(table.name, key);
    }
    table.foreign_keys.erase(matched.begin(), matched.end());
  }
}

}  // namespace pgreshard

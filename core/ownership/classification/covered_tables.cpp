#include "core/ownership/classification/covered_tables.hpp"

#include "core/ownership/classification/ignored_tables.hpp"

namespace pgreshard {

Classification classify_covered_tables(Session& session, Catalog& catalog, TenancyConfig tenancy) {
  for (TableRule& rule : tenancy.tables) {
    rule.is_optional = true;
  }
  Classification classification = classify(catalog, tenancy);
  if (classification.tables_without_rule.empty()) {
    return classification;
  }
  const std::set<std::uint32_t> managed = find_tables_with_our_triggers(session);
  std::set<QualifiedName> skipped;
  for (const Table& table : catalog.tables) {
    if (classification.tables_without_rule.contains(table.name) && !managed.contains(table.oid)) {
      skipped.insert(table.name);
    }
  }
  ignore_relations(catalog, [&](const QualifiedName& name) { return skipped.contains(name); });
  classification = classify(catalog, tenancy);
  classification.tables_without_rule.merge(skipped);
  return classification;
}

std::set<std::uint32_t> find_tables_with_our_triggers(Session& session) {
  std::set<std::uint32_t> tables;
  for (const Row row :
       session.run("SELECT DISTINCT tgrelid FROM pg_trigger WHERE tgname ^@ 'pgreshard_'")) {
    tables.insert(static_cast<std::uint32_t>(row.integer(0)));
  }
  return tables;
}

}  // namespace pgreshard

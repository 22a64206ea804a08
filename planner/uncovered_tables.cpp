#include "planner/uncovered_tables.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/ownership/classification/covered_tables.hpp"
#include "core/ownership/classification/ignored_tables.hpp"
#include "core/ownership/classification/split_schema.hpp"

namespace pgreshard {
namespace {

bool is_linked_to_tenants(const InspectedShard& shard, const Table& table) {
  const auto is_tenant_table = [&](const QualifiedName& name) {
    const ClassifiedTable* found = shard.classification.sharding_schema->find(name);
    return found != nullptr && found->role == TableRole::tenant;
  };
  return std::ranges::any_of(table.foreign_keys, is_tenant_table, &ForeignKey::target) ||
         std::ranges::any_of(shard.catalog.ignored.incoming_keys, [&](const auto& key) {
           return key.second.target == table.name && is_tenant_table(key.first);
         });
}

Problems find_linked_rows(const InspectedShard& source) {
  Problems problems;
  for (const Table& table : source.catalog.ignored.relations) {
    if (source.classification.tables_without_rule.contains(table.name) &&
        is_linked_to_tenants(source, table) &&
        !source.session->run(fmt::format("SELECT FROM {} LIMIT 1", table.relation())).empty()) {
      problems.push_back({"classification", table.name.display(),
                          fmt::format("has no rule, and a foreign key links its rows on {} to "
                                      "tenants' rows, so they could be left behind",
                                      source.name()),
                          "give it a rule under tables:, and run `pgreshard install`"});
    }
  }
  return problems;
}

std::set<QualifiedName> find_unfenced_extra_tables(const InspectedShard& shard,
                                                   const InspectedShard& source) {
  std::set<QualifiedName> on_source;
  for (const Table& table : source.catalog.tables) {
    on_source.insert(table.name);
  }
  std::set<QualifiedName> extra_tables;
  std::optional<std::set<std::uint32_t>> managed;
  for (const Table& table : shard.catalog.tables) {
    if (on_source.contains(table.name)) {
      continue;
    }
    if (!managed) {
      managed = find_tables_with_our_triggers(*shard.session);
    }
    if (!managed->contains(table.oid)) {
      extra_tables.insert(table.name);
    }
  }
  return extra_tables;
}

// The checks of ignored tables concern rules that an operator wrote.
void erase_ignored_tables(IgnoredObjects& ignored, const std::set<QualifiedName>& names) {
  std::erase_if(ignored.relations, [&](const Table& table) { return names.contains(table.name); });
  std::erase_if(ignored.incoming_keys,
                [&](const auto& key) { return names.contains(key.second.target); });
}

}  // namespace

Problems exclude_uncovered_tables(std::vector<InspectedShard>& shards,
                                  const TenancyConfig& tenancy) {
  Problems problems;
  for (InspectedShard& shard : shards) {
    const std::set<QualifiedName> extra_tables = find_unfenced_extra_tables(shard, shards.front());
    if (extra_tables.empty() && shard.classification.problems.empty()) {
      continue;
    }
    ignore_relations(shard.catalog,
                     [&](const QualifiedName& name) { return extra_tables.contains(name); });
    const Splits splits = shard.classification.sharding_schema->splits;
    shard.classification =
        apply_splits(classify_covered_tables(*shard.session, shard.catalog, tenancy), splits);
    if (&shard == &shards.front()) {
      problems = find_linked_rows(shard);
    }
    erase_ignored_tables(shard.catalog.ignored, extra_tables);
    erase_ignored_tables(shard.catalog.ignored, shard.classification.tables_without_rule);
  }
  return problems;
}

}  // namespace pgreshard

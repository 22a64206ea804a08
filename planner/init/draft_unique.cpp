#include <fmt/format.h>

#include <algorithm>

#include "core/ownership/classification/classification.hpp"
#include "core/ownership/classification/owner_paths.hpp"
#include "core/util/sql_text.hpp"
#include "planner/init/draft_steps.hpp"
#include "planner/init/frameworks.hpp"
#include "planner/per_shard_constraints.hpp"

namespace pgreshard {
namespace {

// Why the tenant table should be a reference table, or empty.
std::string find_reason_to_share(Session& session, const ShardingSchema& sharding_schema,
                                 const Table& tenants, const Draft& draft) {
  for (const auto& [table, index] :
       find_per_shard_constraints(session, sharding_schema, draft.get_per_tenant_sequences())) {
    if (table->name == tenants.name && !index->primary) {
      return fmt::format("{} must hold across all tenants", format_display_name(index->name));
    }
  }
  for (const ClassifiedTable* table : sharding_schema.with_role(TableRole::reference)) {
    if (std::ranges::contains(table->foreign_keys, tenants.name, &ForeignKey::target)) {
      return fmt::format("{} is on every shard, and points at it", table->name.display());
    }
  }
  return {};
}

// Why the tenant table cannot simply be a reference table, or empty.
std::string find_obstacle_to_sharing(const WriteCounters& counters, const Table& tenants,
                                     const Draft& draft) {
  const auto joins_other_column = [&](const ViaRule& via) {
    return via.table.name == tenants.name && std::ranges::any_of(via.join, [&](const auto& pair) {
             return pair.second != find_single_primary_key(tenants)->name;
           });
  };
  for (const auto& [name, guess] : draft.drafted_rules) {
    if (std::ranges::any_of(guess.rule.via, joins_other_column)) {
      return fmt::format("{} is owned through it", name.display());
    }
  }
  for (const ForeignKey& key : tenants.foreign_keys) {
    if (key.target != tenants.name && draft.find_role(key.target) == TableRole::tenant) {
      return fmt::format("it points at {}, whose rows move", key.target.display());
    }
  }
  if (std::ranges::any_of(draft.sequence_families, &SequenceFamily::is_created_by_trigger)) {
    return "its trigger would create a new tenant's sequences on home only";
  }
  if (counters.is_written_often(tenants)) {
    return fmt::format("pg_stat_user_tables counts {} changes to it, which only home would accept",
                       counters.get_change_count(tenants));
  }
  return {};
}

}  // namespace

void draft_shared_tenant_table(Session& session, const Catalog& catalog,
                               const WriteCounters& counters, Draft& draft) {
  const Table* tenants =
      draft.tenant_table ? resolve_table(catalog.tables, *draft.tenant_table) : nullptr;
  if (tenants == nullptr) {
    return;
  }
  const std::string reason = find_reason_to_share(
      session, *classify(catalog, draft.tenancy()).sharding_schema, *tenants, draft);
  if (reason.empty()) {
    return;
  }
  draft.tenant_table_obstacle = find_obstacle_to_sharing(counters, *tenants, draft);
  if (draft.tenant_table_obstacle.empty()) {
    draft.drafted_rules[tenants->name] = {{{tenants->name}, TableRole::reference},
                                          reason + ": create, edit and look up tenants on home"};
  }
}

void draft_unique_constraints(Session& session, const ShardingSchema& sharding_schema,
                              const std::set<std::string>& undecided_columns, Draft& draft) {
  std::set<std::string> accepted;
  // With no rules, find_per_shard_constraints assumes the advised strategies, which are the drafted
  // ones.
  for (const auto& [table, index] :
       find_per_shard_constraints(session, sharding_schema, draft.get_per_tenant_sequences())) {
    const std::string name = table->name.display();
    // Only an operator may accept that generated ids repeat across shards.
    if (std::ranges::any_of(index->columns, [&](const std::string& column) {
          return undecided_columns.contains(name + "." + format_display_name(column));
        })) {
      continue;
    }
    if (table->name == draft.tenant_table && !index->primary) {
      draft.undecided_constraints[index->name] = fmt::format(
          "two tenants could take the same value. `{}: reference` under tables would prevent that, "
          "but {}",
          name, draft.tenant_table_obstacle);
    } else if (table->name != draft.tenant_table && looks_like_login_or_token(*table, *index)) {
      draft.undecided_constraints[index->name] = fmt::format(
          "looks like a login or a token in {}. Two shards could take the same value, and a lookup "
          "by it needs the tenant. Accept that, add the tenant to it, or make the table reference",
          name);
    } else {
      accepted.insert(index->name);
    }
  }
  // An entry accepts the constraints of that name in every schema.
  std::erase_if(accepted, [&](const std::string& name) {
    return draft.undecided_constraints.contains(name);
  });
  draft.unique_per_shard.assign(accepted.begin(), accepted.end());
}

}  // namespace pgreshard

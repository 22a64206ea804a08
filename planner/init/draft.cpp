#include "planner/init/draft.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "core/config/sequence_config.hpp"
#include "core/ownership/classification/classification.hpp"
#include "core/sequences/sequence_plan.hpp"
#include "core/util/sql_text.hpp"
#include "planner/init/draft_steps.hpp"

namespace pgreshard {
namespace {

// Returns the columns that an undecided sequence fills, as "orders.id".
std::set<std::string> draft_sequences(Session& session, const ShardingSchema& sharding_schema,
                                      Draft& draft) {
  const SequenceConfig defaults = draft.get_per_tenant_sequences();
  std::set<std::string> undecided_columns;
  for (const SequencePlan& plan :
       plan_sequences({{session.name(), read_moving_sequences(session, sharding_schema, defaults)}},
                      defaults.stride)) {
    if (!plan.advice) {
      continue;
    }
    const bool decided = plan.advice->is_certain && !plan.has_ambiguous_step;
    draft.sequences.push_back({plan.make_rule(),
                               fmt::format("{}. With {}, {}", plan.advice->reason,
                                           to_string(plan.strategy), plan.advice->rationale),
                               decided});
    for (const SequenceColumn& column : plan.get_first().columns) {
      if (!decided) {
        undecided_columns.insert(column.label);
      }
    }
  }
  return undecided_columns;
}

void list_read_only_tables(const ShardingSchema& sharding_schema, Draft& draft) {
  for (const ClassifiedTable& table : sharding_schema.tables) {
    if (draft.find_role(table.name) == TableRole::reference) {
      draft.read_only_tables.push_back(table.name.display());
    } else if (sharding_schema.has_reference_rows(table)) {
      draft.partly_read_only_tables.push_back(table.name.display());
    }
  }
  std::ranges::sort(draft.read_only_tables);
  std::ranges::sort(draft.partly_read_only_tables);
}

}  // namespace

TenancyConfig Draft::tenancy() const {
  TenancyConfig config{.column = tenant_column};
  if (tenant_table) {
    config.table = {*tenant_table};
  }
  for (const auto& [name, guess] : drafted_rules) {
    if (guess.decided) {
      config.tables.push_back(guess.rule);
    }
  }
  return config;
}

std::vector<std::string> Draft::undecided() const {
  std::vector<std::string> names;
  for (const auto& [name, guess] : drafted_rules) {
    if (!guess.decided) {
      names.push_back(name.display());
    }
  }
  for (const SequenceGuess& guess : sequences) {
    if (!guess.decided) {
      const QualifiedName& name = guess.rule.sequence.name;
      names.push_back(name.schema.empty() ? format_display_name(name.name) : name.display());
    }
  }
  for (const SequenceFamily& family : sequence_families) {
    if (!family.is_created_by_trigger) {
      names.push_back(format_per_tenant_pattern(family.name.name));
    }
  }
  names.append_range(std::views::keys(undecided_constraints));
  return names;
}

SequenceConfig Draft::get_per_tenant_sequences() const {
  SequenceConfig config;
  std::ranges::transform(sequence_families, std::back_inserter(config.per_tenant),
                         &SequenceFamily::name);
  return config;
}

std::optional<TableRole> Draft::find_role(const QualifiedName& table) const {
  if (const auto guess = drafted_rules.find(table); guess != drafted_rules.end()) {
    return guess->second.decided ? std::optional(guess->second.rule.role) : std::nullopt;
  }
  return table == tenant_table || std::ranges::binary_search(by_column, table)
             ? std::optional(TableRole::tenant)
             : std::nullopt;
}

bool Draft::is_owned_through(const QualifiedName& table, const QualifiedName& ancestor) const {
  std::set<QualifiedName> seen{table};
  for (std::vector<QualifiedName> pending{table}; !pending.empty();) {
    const auto guess = drafted_rules.find(pending.back());
    pending.pop_back();
    if (guess == drafted_rules.end()) {
      continue;
    }
    for (const ViaRule& via : guess->second.rule.via) {
      if (seen.insert(via.table.name).second) {
        pending.push_back(via.table.name);
      }
    }
  }
  return seen.contains(ancestor);
}

Draft draft_tenancy(Session& session, const std::string& tenant_table,
                    const std::string& tenant_column) {
  session.run("SET default_transaction_read_only = on");
  const Catalog catalog = read_catalog(session);
  Draft draft;
  const auto classify_draft = [&] { return classify(catalog, draft.tenancy()).sharding_schema; };
  draft_tenant(catalog, tenant_table, tenant_column, draft);
  draft.sequence_families = find_sequence_families(
      session, {}, *classify_draft(),
      draft.tenant_table ? resolve_table(catalog.tables, *draft.tenant_table) : nullptr);
  const WriteCounters counters(session, catalog, draft);
  draft_owned_tables(session, catalog, counters, draft);
  draft_global_tables(catalog, counters, draft);
  complete_polymorphic_rules(catalog, draft);
  draft_shared_tenant_table(session, catalog, counters, draft);
  withdraw_conflicting_rules(catalog, draft);

  const auto sharding_schema = classify_draft();
  draft_null_tenants(session, *sharding_schema, draft);
  draft_unique_constraints(session, *sharding_schema,
                           draft_sequences(session, *sharding_schema, draft), draft);
  list_read_only_tables(*classify_draft(), draft);
  return draft;
}

}  // namespace pgreshard

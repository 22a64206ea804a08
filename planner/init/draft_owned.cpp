#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/ownership/classification/classification.hpp"
#include "core/ownership/classification/owner_paths.hpp"
#include "planner/init/draft_steps.hpp"
#include "planner/init/frameworks.hpp"
#include "planner/init/join_evidence.hpp"
#include "planner/init/referenced_tables.hpp"

namespace pgreshard {
namespace {

// A table that is known to belong to tenants.
struct Owned {
  std::string tenant_column;  // empty if it is owned through joins
  bool always = false;        // no row can be without an owner
};

struct Proposal {
  DraftedRule guess;
  bool always = false;
};

ViaRule make_via_rule(const Table& table, const ForeignKey& key) {
  ViaRule rule{.table = {key.target}};
  if (std::ranges::count_if(table.foreign_keys, [&](const ForeignKey& other) {
        return other.target == key.target;
      }) > 1) {
    for (std::size_t i = 0; i < key.columns.size(); ++i) {
      rule.join.emplace_back(key.columns[i], key.target_columns[i]);
    }
  }
  return rule;
}

// Propagates ownership from the tenant table, one join at a time, so that paths are short. A weaker
// kind of evidence is used only if no stronger kind classifies any table.
class OwnershipSearch {
 public:
  OwnershipSearch(Session& session, const Catalog& catalog, const WriteCounters& counters,
                  Draft& draft)
      : session_(session),
        catalog_(catalog),
        counters_(counters),
        draft_(draft),
        evidence_(session, catalog) {
    for (const Table& table : catalog.tables) {
      const Column* column = table.name == draft.tenant_table
                                 ? find_single_primary_key(table)
                                 : table.find_column(draft.tenant_column);
      if (column != nullptr) {
        owned_[table.name] = {column->name, column->not_null};
      } else if (const std::optional<DraftedRule> known = find_framework_rule(table)) {
        draft.drafted_rules[table.name] = *known;
      } else {
        open_.push_back(&table);
      }
      for (const ForeignKey& key : table.foreign_keys) {
        referrers_[key.target].push_back({&table, &key});
      }
    }
  }

  void run() {
    using Self = OwnershipSearch;
    const std::array<Step, 8> steps{&Self::propose_by_certain_key,
                                    &Self::propose_by_required_key,
                                    &Self::by_column,
                                    &Self::propose_by_required_undeclared_join,
                                    &Self::propose_by_nullable_keys,
                                    &Self::propose_by_sole_referrer,
                                    &Self::propose_by_any_undeclared_join,
                                    &Self::propose_by_written_referrers};
    while (std::ranges::any_of(steps, [&](Step step) { return apply(step); })) {
    }
    // Parents that were placed later may own further rows.
    for (const Table* table : optionally_owned_) {
      if (std::optional<Proposal> proposal = propose_by_nullable_keys(*table)) {
        accept(*table, std::move(*proposal));
      }
    }
    for (const Table* table : open_) {
      if (!looks_like_users(*table)) {
        suggest(*table);
      }
    }
  }

 private:
  using Step = std::optional<Proposal> (OwnershipSearch::*)(const Table&);

  bool apply(Step step) {
    sharding_schema_.reset();
    std::vector<std::pair<const Table*, Proposal>> found;
    for (const Table* table : open_) {
      if (std::optional<Proposal> proposal = (this->*step)(*table)) {
        found.emplace_back(table, std::move(*proposal));
      }
    }
    for (auto& [table, proposal] : found) {
      accept(*table, std::move(proposal));
      if (step == &OwnershipSearch::propose_by_nullable_keys) {
        optionally_owned_.push_back(table);
      }
    }
    std::erase_if(open_, [&](const Table* table) { return owned_.contains(table->name); });
    return !found.empty();
  }

  void accept(const Table& table, Proposal proposal) {
    owned_[table.name] = {proposal.guess.rule.column, proposal.always};
    proposal.guess.rule.table = {table.name};
    draft_.drafted_rules[table.name] = std::move(proposal.guess);
  }

  [[nodiscard]] const Owned* owner(const QualifiedName& name) const {
    const auto found = owned_.find(name);
    return found == owned_.end() ? nullptr : &found->second;
  }

  // A foreign key that carries the tenant makes a tenant column, which is cheaper than a join.
  [[nodiscard]] std::optional<Proposal> propose_tenant_column(const Table& table,
                                                              const ForeignKey& key) const {
    const Owned* parent = owner(key.target);
    for (std::size_t i = 0; parent != nullptr && i < key.columns.size(); ++i) {
      if (key.target_columns[i] == parent->tenant_column) {
        return Proposal{{{.column = key.columns[i]},
                         fmt::format("the foreign key {} makes it the tenant", key.name)},
                        table.column(key.columns[i]).not_null};
      }
    }
    return std::nullopt;
  }

  std::optional<Proposal> propose_by_required(const Table& table, bool parent_always) {
    std::optional<Proposal> best;
    for (const ForeignKey& key : table.foreign_keys) {
      if (std::optional<Proposal> direct = propose_tenant_column(table, key);
          direct && direct->always) {
        return direct;
      }
      const Owned* parent = owner(key.target);
      if (!best && parent != nullptr && parent->always == parent_always &&
          are_all_not_null(table, key.columns)) {
        best = {{{.via = {make_via_rule(table, key)}},
                 fmt::format("the foreign key {} cannot be NULL", key.name)},
                parent_always};
      }
    }
    return best;
  }
  std::optional<Proposal> propose_by_certain_key(const Table& table) {
    return propose_by_required(table, true);
  }
  std::optional<Proposal> propose_by_required_key(const Table& table) {
    return propose_by_required(table, false);
  }

  // Only if it is the table's one way to a tenant; otherwise the others may own the rest.
  std::optional<Proposal> by_column(const Table& table) {
    std::vector<const ForeignKey*> keys = find_nullable_keys(table);
    return keys.size() == 1 ? propose_tenant_column(table, *keys.front()) : std::nullopt;
  }

  // A column such as last_account_id does not identify a user's owner. Beside a polymorphic
  // reference, an optional key would own only some of the rows.
  std::vector<const ForeignKey*> find_nullable_keys(const Table& table) {
    std::vector<const ForeignKey*> keys;
    for (const ForeignKey& key : table.foreign_keys) {
      if (owner(key.target) != nullptr && !looks_like_users(table) &&
          !draft_.is_owned_through(key.target, table.name) && !has_polymorphic_join(table)) {
        keys.push_back(&key);
      }
    }
    return keys;
  }

  std::optional<Proposal> propose_by_nullable_keys(const Table& table) {
    DraftedRule guess{.reason = "its foreign keys can be NULL; a row that has none stays behind"};
    for (const ForeignKey* key : find_nullable_keys(table)) {
      guess.rule.via.push_back(make_via_rule(table, *key));
    }
    return guess.rule.via.empty() ? std::nullopt : std::optional(Proposal{std::move(guess)});
  }

  std::optional<Proposal> propose_by_sole_referrer(const Table& table) {
    DraftedRule guess{.reason = "each row is pointed at by at most one row of a tenant"};
    for (const Referrer& referrer : referrers_[table.name]) {
      if (owner(referrer.table->name) == nullptr ||
          !is_unique(*referrer.table, referrer.key->columns)) {
        return std::nullopt;
      }
      guess.rule.via.push_back(make_reverse_via_rule(referrer));
    }
    return guess.rule.via.empty() || looks_like_users(table)
               ? std::nullopt
               : std::optional(Proposal{std::move(guess)});
  }

  // Stores any other verdict than "owned" in the draft, where a later round may replace it.
  std::optional<Proposal> propose_by_written_referrers(const Table& table) {
    std::vector<Referrer> owners;
    const Table* other_referrer = nullptr;  // one that would not become a child of `table`
    for (const Referrer& referrer : referrers_[table.name]) {
      const Table& from = *referrer.table;
      if (owner(from.name) != nullptr) {
        owners.push_back(referrer);
      } else if (&from != &table && (looks_like_users(from) || find_framework_rule(from) ||
                                     !are_all_not_null(from, referrer.key->columns) ||
                                     std::ranges::any_of(evidence_.find_joins(from),
                                                         &SuspectedJoin::is_polymorphic))) {
        other_referrer = &from;
      }
    }
    if (owners.empty() || looks_like_users(table)) {
      return std::nullopt;
    }
    if (!sharding_schema_) {
      sharding_schema_ = classify(catalog_, draft_.tenancy()).sharding_schema;
    }
    DraftedRule guess =
        draft_referenced_table(session_, *sharding_schema_, counters_, table, owners);
    if (guess.decided && guess.rule.role == TableRole::tenant) {
      if (other_referrer == nullptr) {
        return Proposal{std::move(guess)};
      }
      guess.decided = false;
      guess.reason += fmt::format(". But {} points at it too, and has no tenant",
                                  other_referrer->name.display());
    }
    draft_.drafted_rules[table.name] = std::move(guess);
    return std::nullopt;
  }

  bool has_polymorphic_join(const Table& table) {
    return std::ranges::any_of(evidence_.find_joins(table), [](const SuspectedJoin& join) {
      return join.is_polymorphic && !join.branches.empty();
    });
  }

  // The join with only those branches that lead to tenants.
  [[nodiscard]] DraftedRule draft_rule_towards_tenants(const SuspectedJoin& join) const {
    DraftedRule guess{.reason = join.reason, .decided = join.confirmed};
    for (const ViaRule& branch : join.branches) {
      (owner(branch.table.name) != nullptr ? guess.rule.via : guess.pending_branches)
          .push_back(branch);
    }
    if (guess.rule.via.size() == 1 && !join.is_polymorphic && !join.needs_cast) {
      const ViaRule only = guess.rule.via.front();
      if (only.join.front().second == owned_.at(only.table.name).tenant_column) {
        guess.rule = {.column = only.join.front().first};
      }
    }
    return guess;
  }

  std::optional<Proposal> propose_by_required_undeclared_join(const Table& table) {
    for (const SuspectedJoin& join : evidence_.find_joins(table)) {
      if (join.confirmed && join.not_null &&
          std::ranges::all_of(join.branches, [&](const ViaRule& branch) {
            return owner(branch.table.name) != nullptr;
          })) {
        return Proposal{draft_rule_towards_tenants(join)};
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] bool reaches_tenants(const SuspectedJoin& join) const {
    return std::ranges::any_of(
        join.branches, [&](const ViaRule& branch) { return owner(branch.table.name) != nullptr; });
  }

  std::optional<Proposal> propose_by_any_undeclared_join(const Table& table) {
    for (const SuspectedJoin& join : evidence_.find_joins(table)) {
      if (join.confirmed && reaches_tenants(join) && !looks_like_users(table)) {
        return Proposal{draft_rule_towards_tenants(join)};
      }
    }
    return std::nullopt;
  }

  void suggest(const Table& table) {
    for (const SuspectedJoin& join : evidence_.find_joins(table)) {
      if (join.is_polymorphic ||
          (!join.confirmed && (join.branches.empty() || reaches_tenants(join)))) {
        DraftedRule guess = draft_rule_towards_tenants(join);
        guess.decided = false;
        guess.rule.table = {table.name};
        draft_.drafted_rules[table.name] = std::move(guess);
        return;
      }
    }
  }

  Session& session_;
  const Catalog& catalog_;
  const WriteCounters& counters_;
  Draft& draft_;
  JoinEvidence evidence_;
  std::map<QualifiedName, Owned> owned_;
  std::vector<const Table*> open_;
  std::vector<const Table*> optionally_owned_;
  std::map<QualifiedName, std::vector<Referrer>> referrers_;
  std::shared_ptr<const ShardingSchema> sharding_schema_;  // of the draft, within one step
};

}  // namespace

void draft_owned_tables(Session& session, const Catalog& catalog, const WriteCounters& counters,
                        Draft& draft) {
  OwnershipSearch(session, catalog, counters, draft).run();
}

}  // namespace pgreshard

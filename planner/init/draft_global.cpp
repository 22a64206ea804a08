#include <fmt/format.h>

#include <set>

#include "planner/init/draft_steps.hpp"
#include "planner/init/frameworks.hpp"

namespace pgreshard {
namespace {

class GlobalTables {
 public:
  GlobalTables(const Catalog& catalog, const WriteCounters& counters, Draft& draft)
      : catalog_(catalog), counters_(counters), draft_(draft) {
    for (const Table& table : catalog.tables) {
      tables_[table.name] = &table;
    }
  }

  void run() {
    for (const Table& table : catalog_.tables) {
      if (is_open(table) && looks_like_users(table)) {
        decide(table, TableRole::reference,
               "looks like users, whom tenants may share: sign up, log in and edit them on home");
      }
    }
    for (const Table& table : catalog_.tables) {
      if (draft_.find_role(table.name) == TableRole::reference) {
        classify_referenced_tables(table);
      }
    }
    for (const Table& table : catalog_.tables) {
      if (const auto guess = is_open(table) ? find_rule_by_name(table) : std::nullopt) {
        decide(table, guess->rule.role, guess->reason);
      }
    }
    for (bool more = true; more;) {
      more = false;
      for (const Table& table : catalog_.tables) {
        more = classify_by_targets(table) || more;
      }
    }
    for (const Table& table : catalog_.tables) {
      mark_undecided(table, "nothing ties it to a tenant: is it local, or a reference table?");
    }
    classify_unmovable_tables();
  }

 private:
  [[nodiscard]] bool is_open(const Table& table) const {
    return !draft_.drafted_rules.contains(table.name) && !draft_.find_role(table.name);
  }

  void decide(const Table& table, TableRole role, std::string reason) {
    draft_.drafted_rules[table.name] = {{{table.name}, role}, std::move(reason)};
    if (role != TableRole::local) {
      classify_referenced_tables(table);
    }
  }

  void mark_undecided(const Table& table, std::string reason, TableRole role = TableRole::local) {
    if (is_open(table)) {
      draft_.drafted_rules[table.name] = {{{table.name}, role}, std::move(reason), false};
    }
  }

  // What copied rows reference must be there too.
  void classify_referenced_tables(const Table& table) {
    for (const ForeignKey& key : table.foreign_keys) {
      if (const Table& target = *tables_.at(key.target); is_open(target)) {
        decide(target, TableRole::reference,
               fmt::format("{} is on every shard, and points at it", table.name.display()));
      }
    }
  }

  bool classify_by_targets(const Table& table) {
    if (!is_open(table)) {
      return false;
    }
    std::set<std::optional<TableRole>> roles;
    for (const ForeignKey& key : table.foreign_keys) {
      if (key.target != table.name) {
        roles.insert(draft_.find_role(key.target));
      }
    }
    if (roles.empty() || roles.contains(std::nullopt) || roles.contains(TableRole::tenant)) {
      return false;
    }
    if (roles != std::set<std::optional<TableRole>>{TableRole::reference}) {
      decide(table, TableRole::local, "points only at rows that belong to no tenant");
    } else if (counters_.is_written_often(table) || looks_like_log(table)) {
      mark_undecided(table,
                     "points only at reference tables, but seems to be written often. Use "
                     "reference if those writes can go to home, or else local",
                     TableRole::reference);
    } else {
      decide(table, TableRole::reference, "points only at reference tables");
    }
    return true;
  }

  void classify_unmovable_tables() {
    for (const Table& view : catalog_.materialized_views) {
      draft_.drafted_rules[view.name] = {
          {{view.name}, TableRole::local},
          "a materialized view: refresh it on both shards after a move"};
    }
    for (const Table& table : catalog_.foreign_tables) {
      if (table.find_column(draft_.tenant_column) != nullptr) {
        mark_undecided(table, "a foreign table with tenants' rows, which cannot move");
      }
    }
  }

  const Catalog& catalog_;
  const WriteCounters& counters_;
  Draft& draft_;
  std::map<QualifiedName, const Table*> tables_;
};

}  // namespace

void draft_global_tables(const Catalog& catalog, const WriteCounters& counters, Draft& draft) {
  GlobalTables(catalog, counters, draft).run();
}

void withdraw_conflicting_rules(const Catalog& catalog, Draft& draft) {
  for (const Table& table : catalog.tables) {
    const std::optional<TableRole> role = draft.find_role(table.name);
    if (!role || role == TableRole::tenant) {
      continue;
    }
    for (const ForeignKey& key : table.foreign_keys) {
      if (draft.find_role(key.target) == TableRole::tenant) {
        DraftedRule& guess = draft.drafted_rules.at(table.name);
        guess.decided = false;
        guess.reason += fmt::format(
            ". But its foreign key {} points at {}, whose rows move: drop the key, or give this "
            "table to tenants",
            key.name, key.target.display());
      }
    }
  }
}

}  // namespace pgreshard

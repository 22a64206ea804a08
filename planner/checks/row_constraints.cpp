#include "core/ownership/row_constraints.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/ownership/scope.hpp"
#include "core/util/sql_text.hpp"
#include "planner/check_context.hpp"

// Every row that is to be copied passes the CHECK and NOT NULL constraints of its destination. A
// table is read only if it has a constraint that the catalog does not prove.
namespace pgreshard {
namespace {

// `check` reads this many rows of a table that is not copied whole.
constexpr std::int64_t kConstraintSampleRows = 100'000;

// A constraint, over all the shards that have it under one label.
struct FleetConstraint {
  RowConstraint definition;
  std::set<std::string> shards;
  std::set<std::string> proven_on;
  std::map<std::string, std::vector<std::string>> shards_by_ddl;
};
using ConstraintsByLabel = std::map<std::string, FleetConstraint>;

bool is_copied_whole(const ClassifiedTable& table) {
  return table.role == TableRole::reference || table.role == TableRole::seed;
}

std::map<QualifiedName, ConstraintsByLabel> read_fleet_constraints(const CheckContext& context) {
  std::map<QualifiedName, ConstraintsByLabel> tables;
  for (const InspectedShard& shard : context.shards) {
    auto by_oid = read_row_constraints(*shard.session, format_copied_table_oids(shard));
    for (const Table& table : shard.catalog.tables) {
      for (const RowConstraint& constraint : by_oid[table.oid]) {
        FleetConstraint& merged = tables[table.name][constraint.label];
        merged.definition = constraint;
        merged.shards.insert(shard.name());
        merged.shards_by_ddl[constraint.exempting_ddl].push_back(shard.name());
        if (constraint.is_proven) {
          merged.proven_on.insert(shard.name());
        }
      }
    }
  }
  return tables;
}

// What follows FROM to reach the rows of `shard` that this phase copies; empty if there are none.
std::string get_copied_rows(const CheckContext& context, const InspectedShard& shard,
                            const ClassifiedTable& table) {
  const bool is_origin = &shard == &context.origin();
  if (context.phase == CheckPhase::move) {
    return is_origin && table.role == TableRole::tenant
               ? fmt::format("{} t WHERE {}", table.relation(),
                             Scope(context.sharding_schema, context.tenants).selects(table, "t"))
               : "";
  }
  if (is_copied_whole(table)) {
    return is_origin ? table.relation() + " t" : "";
  }
  return context.phase == CheckPhase::check ? fmt::format("(SELECT tableoid, * FROM {} LIMIT {}) t",
                                                          table.relation(), kConstraintSampleRows)
                                            : "";
}

// Returns whether it read the table.
bool check_table_rows(const CheckContext& context, const InspectedShard& shard,
                      const ClassifiedTable& table, const ConstraintsByLabel& constraints,
                      Findings& findings) {
  std::vector<RowConstraint> unproven;
  for (const auto& [label, constraint] : constraints) {
    const bool applies = context.phase != CheckPhase::move ||
                         constraint.shards.contains(context.shards.back().name());
    if (applies && !constraint.proven_on.contains(shard.name())) {
      unproven.push_back(constraint.definition);
    }
  }
  const std::string rows = unproven.empty() ? "" : get_copied_rows(context, shard, table);
  // One scan in the usual case, where no row violates any of them.
  if (!rows.empty() && find_violating_rows(*shard.session, table, rows, unproven)) {
    for (const RowConstraint& constraint : unproven) {
      if (const auto found = find_violating_rows(*shard.session, table, rows, {&constraint, 1})) {
        findings.error(
            "violated", table.name.display(),
            fmt::format("a copy would fail, since {} rejects {}", constraint.label, *found),
            describe_exemption(constraints.at(constraint.label).shards_by_ddl));
      }
    }
  }
  return !rows.empty();
}

void check_row_constraints(const CheckContext& context, Findings& findings) {
  if (context.phase == CheckPhase::move && (!context.read_rows || destination_has_copy(context))) {
    return;
  }
  const std::map<QualifiedName, ConstraintsByLabel> tables = read_fleet_constraints(context);
  for (const InspectedShard& shard : context.shards) {
    std::vector<std::string> sampled_tables;
    for (const ClassifiedTable& table : shard.classification.sharding_schema->tables) {
      const auto constraints = tables.find(table.name);
      if (constraints != tables.end() &&
          check_table_rows(context, shard, table, constraints->second, findings) &&
          context.phase == CheckPhase::check && !is_copied_whole(table) &&
          table.rows > kConstraintSampleRows) {
        sampled_tables.push_back(table.name.display());
      }
    }
    if (!sampled_tables.empty()) {
      findings.note(fmt::format("{} on {}", format_name_sample(sampled_tables), shard.name()),
                    fmt::format("only {} rows of each were tested against their constraints; a "
                                "move tests all rows of its tenants",
                                kConstraintSampleRows));
    }
  }
}

const RegisterCheck kRowConstraints("row-constraints", check_row_constraints);

}  // namespace
}  // namespace pgreshard

#include "operations/query/pushdown/pushdown.hpp"

#include <fmt/format.h>
#include <libpq-fe.h>
#include <spdlog/spdlog.h>

#include "core/ownership/scope.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "operations/query/pushdown/colocation.hpp"
#include "operations/query/pushdown/two_steps.hpp"

namespace pgreshard {
namespace {

// The names and types of a query's columns. Reads no row.
using Heading = std::vector<std::pair<std::string, Oid>>;

Heading get_heading(Session& home, const std::string& sql) {
  const Rows none = home.run(fmt::format("SELECT * FROM ({}) q LIMIT 0", sql));
  Heading heading;
  for (int i = 0; i < PQnfields(none.raw()); ++i) {
    heading.emplace_back(PQfname(none.raw(), i), PQftype(none.raw(), i));
  }
  return heading;
}

void rename_anchor(Tree& from, const std::string& alias) {
  if (from.contains("range_var") && get_alias(from["range_var"]) == alias) {
    from = parse_select("SELECT FROM pgreshard_owned anchor")["from_clause"][0];
    from["range_var"]["alias"]["aliasname"] = alias;
    return;
  }
  for (Tree& inner : from) {
    if (inner.is_structured()) {
      rename_anchor(inner, alias);
    }
  }
}

struct PushdownPlanner {
  Session& home;
  const ShardingSchema& sharding_schema;
  const ReadQuery& query;
  const TenantFilters& expected;
  Pushdown plan{.tenants = Tenants()};

  // Returns false if a spread table is left.
  bool replace_blocks(Tree& tree, bool is_whole_query) {
    if (is_select(tree) && replace_block(tree, is_whole_query)) {
      return true;
    }
    if (tree.contains("range_var")) {
      const NamedTable* named = query.named_by(tree["range_var"]);
      return named == nullptr || named->table->role == TableRole::reference;
    }
    return std::ranges::all_of(
        tree, [&](Tree& inner) { return !inner.is_structured() || replace_blocks(inner, false); });
  }

  bool replace_block(Tree& select, bool is_whole_query) {
    const std::optional<SelectBlock> block = read_select_block(select, query);
    const SelectBlock::Source* anchor = block ? find_anchor(*block, sharding_schema) : nullptr;
    if (anchor == nullptr) {
      return false;
    }
    TwoSteps steps(block->select, query);
    // The views do better with such a subquery: the outer query's conditions reach the shards.
    if (!is_whole_query && !steps.shrinks()) {
      return false;
    }
    Tree part = steps.part();
    rename_anchor(part["from_clause"], anchor->alias);
    const Pushdown::Part& added = plan.parts.emplace_back(
        Pushdown::Part{fmt::format("pg_temp.gathered{}", plan.parts.size() + 1), print_select(part),
                       (anchor->only ? "ONLY " : "") + anchor->named->spelling,
                       sharding_schema.index_of(anchor->table())});
    std::set<std::string> bigint_columns;
    for (const Row row : home.run(
             fmt::format("CREATE TABLE {0} AS {1} WITH NO DATA; SELECT attname FROM pg_attribute "
                         "WHERE attrelid = '{0}'::regclass AND atttypid = 'bigint'::regtype",
                         added.gathered, added.sql("")))) {
      bigint_columns.insert(row.text(0));
    }
    select = steps.merge(added.gathered, bigint_columns);
    note_tenants(*block);
    note_lent_tables(*block, anchor->table());
    return true;
  }

  void note_lent_tables(const SelectBlock& block, const ClassifiedTable& anchor) {
    for (const SelectBlock::Source& source : block.sources) {
      for (const TenantId& tenant : source.table().replicated_for) {
        if (is_bucketed(sharding_schema, anchor, tenant)) {
          plan.replicated_parents.emplace(&source.table(), tenant);
        }
      }
    }
  }

  // Each row of a block has a row of every source that is not left-joined.
  void note_tenants(const SelectBlock& block) {
    for (const SelectBlock::Source& source : block.sources) {
      const auto found = expected.find(&source.table());
      if (plan.tenants && !source.left_joined && found != expected.end()) {
        plan.tenants->insert(plan.tenants->end(), found->second.begin(), found->second.end());
        return;
      }
    }
    plan.tenants.reset();
  }
};

}  // namespace

std::string Pushdown::Part::sql(const std::string& counted) const {
  return fmt::format("WITH pgreshard_owned AS NOT MATERIALIZED (SELECT * FROM {} t{}) {}", anchor,
                     counted.empty() ? "" : " WHERE " + counted, select);
}

std::optional<Pushdown> plan_pushdown(Session& home, const ShardingSchema& sharding_schema,
                                      const ReadQuery& query, const TenantFilters& expected) {
  Transaction transaction(home);
  PushdownPlanner planner{home, sharding_schema, query, expected};
  try {
    Tree merge = query.tree;
    if (!planner.replace_blocks(merge, true)) {
      return std::nullopt;
    }
    planner.plan.merge = print_select(merge);
    if (get_heading(home, planner.plan.merge) != get_heading(home, query.sql)) {
      throw Unprintable("the merge has other columns: " + planner.plan.merge);
    }
  } catch (const Unprintable& error) {
    spdlog::debug("not in two steps: {}", error.what());
    return std::nullopt;
  } catch (const SqlError& error) {
    spdlog::debug("not in two steps: {}", error.what());
    return std::nullopt;
  }
  transaction.commit();
  return std::move(planner.plan);
}

}  // namespace pgreshard

#include "operations/query/pushdown/colocation.hpp"

#include <algorithm>

#include "core/ownership/scope.hpp"

namespace pgreshard {
namespace {

using BlockSource = SelectBlock::Source;

// The pairs of columns of two sources that must be equal for a row of `to` to be joined.
class Tie {
 public:
  Tie(const SelectBlock& block, const BlockSource& from, const BlockSource& to) {
    std::vector<Tree> conditions =
        to.left_joined ? to.on : split_conjuncts(child(block.select, "where_clause"));
    for (const BlockSource& source : block.sources) {
      if (!source.left_joined && !to.left_joined) {
        conditions.append_range(source.on);
      }
    }
    for (const Tree& condition : conditions) {
      const Tree& test = child(condition, "a_expr");
      if (child(test, "kind") == "AEXPR_OP" &&
          get_names(test.at("name")) == std::vector<std::string>{"="}) {
        note(block, {&from, child(test, "lexpr")}, {&to, child(test, "rexpr")});
        note(block, {&from, child(test, "rexpr")}, {&to, child(test, "lexpr")});
      }
    }
  }

  // Upwards is from a row to the one that it references.
  [[nodiscard]] bool joins(const std::vector<std::string>& pointing,
                           const std::vector<std::string>& pointed_at, bool upwards) const {
    for (std::size_t i = 0; i < pointing.size(); ++i) {
      if (!equal_.contains(upwards ? std::pair(pointing[i], pointed_at[i])
                                   : std::pair(pointed_at[i], pointing[i]))) {
        return false;
      }
    }
    return true;
  }

 private:
  struct Side {
    const BlockSource* source;
    const Tree& operand;

    // A varchar column is compared as text. Empty if the operand is no column of this source.
    [[nodiscard]] std::string column(const SelectBlock& block) const {
      const Tree& cast = child(operand, "type_cast");
      const bool as_text =
          get_names(child(child(cast, "type_name"), "names")) == std::vector<std::string>{"text"};
      const Tree& node = as_text ? cast.at("arg") : operand;
      if (block.find_source(node) != source) {
        return "";
      }
      const Column& found = source->table().column(get_names(node["column_ref"]["fields"]).back());
      return found.deterministic ? found.name : "";
    }
  };

  void note(const SelectBlock& block, const Side& from, const Side& to) {
    if (!from.column(block).empty() && !to.column(block).empty()) {
      equal_.emplace(from.column(block), to.column(block));
    }
  }

  std::set<std::pair<std::string, std::string>> equal_;
};

// A row without a tenant may have stale copies on other shards, so it does not imply colocation.
// Under `nulls: reference` every shard has it, but not the rows that reference it.
bool points_within_tenant(const ShardingSchema& sharding_schema, const Tie& tie,
                          const BlockSource& pointing, const BlockSource& pointed_at,
                          bool upwards) {
  const ClassifiedTable& table = pointing.table();
  const ClassifiedTable& target = pointed_at.table();
  const auto is_inherited = [](const BlockSource& source) {
    return source.named->has_children && !source.table().partitioned;
  };
  const bool is_on_every_shard = upwards && target.nulls == NullTenantRule::reference;
  if ((sharding_schema.can_be_ownerless(target) && !is_on_every_shard) || is_inherited(pointing) ||
      is_inherited(pointed_at)) {
    return false;
  }
  if (table.paths.size() == 1 && table.paths[0].condition.empty() &&
      table.paths[0].parent == sharding_schema.index_of(target) &&
      tie.joins(table.paths[0].columns, table.paths[0].parent_columns, upwards)) {
    return true;
  }
  // Tenants whose rows reference each other only ever move together.
  return !sharding_schema.can_be_ownerless(table) &&
         std::ranges::any_of(table.foreign_keys, [&](const ForeignKey& key) {
           return key.validated && key.target == target.name &&
                  tie.joins(key.columns, key.target_columns, upwards);
         });
}

// Whether the rows of `to` are colocated with the anchor's for split tenants too. Two bucketed
// tables need a foreign key, because an equal tenant is insufficient.
bool stays_in_bucket(const ShardingSchema& sharding_schema, const BlockSource& anchor,
                     const BlockSource& from, const BlockSource& to, bool by_pointer) {
  return std::ranges::all_of(sharding_schema.splits, [&](const Split& split) {
    const auto in_buckets = [&](const BlockSource& source) {
      return is_bucketed(sharding_schema, source.table(), split.tenant);
    };
    if (in_buckets(to)) {
      return in_buckets(from) && by_pointer;
    }
    return !in_buckets(anchor) || std::ranges::contains(to.table().replicated_for, split.tenant);
  });
}

// Whether a shard that owns a row of the anchor has the rows of `to` that are joined through
// `from`.
bool leads(const SelectBlock& block, const ShardingSchema& sharding_schema,
           const BlockSource& anchor, const BlockSource& from, const BlockSource& to) {
  if (from.table().role != TableRole::tenant || to.table().role != TableRole::tenant) {
    return false;
  }
  const Tie tie(block, from, to);
  const bool by_pointer = points_within_tenant(sharding_schema, tie, from, to, true) ||
                          points_within_tenant(sharding_schema, tie, to, from, false);
  return (by_pointer ||
          tie.joins({from.table().tenant_column}, {to.table().tenant_column}, true)) &&
         stays_in_bucket(sharding_schema, anchor, from, to, by_pointer);
}

bool leads_to_all(const SelectBlock& block, const ShardingSchema& sharding_schema,
                  const BlockSource& anchor) {
  std::vector<const BlockSource*> reached{&anchor};
  const auto is_reached = [&](const BlockSource& source) {
    return source.table().role == TableRole::reference || std::ranges::contains(reached, &source);
  };
  for (std::size_t next = 0; next < reached.size(); ++next) {
    for (const BlockSource& source : block.sources) {
      if (!is_reached(source) && leads(block, sharding_schema, anchor, *reached[next], source)) {
        reached.push_back(&source);
      }
    }
  }
  return std::ranges::all_of(block.sources, is_reached);
}

}  // namespace

const SelectBlock::Source* find_anchor(const SelectBlock& block,
                                       const ShardingSchema& sharding_schema) {
  for (const BlockSource& source : block.sources) {
    const TableRole role = source.table().role;
    if (!source.left_joined && (role == TableRole::tenant || role == TableRole::local) &&
        leads_to_all(block, sharding_schema, source)) {
      return &source;
    }
  }
  return nullptr;
}

}  // namespace pgreshard

#include "core/ownership/classification/owner_paths.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/util/errors.hpp"
#include "core/util/spelling.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

std::set<std::pair<std::string, std::string>> pair_columns(const std::vector<std::string>& left,
                                                           const std::vector<std::string>& right) {
  std::set<std::pair<std::string, std::string>> pairs;
  for (std::size_t i = 0; i < left.size(); ++i) {
    pairs.emplace(left[i], right[i]);
  }
  return pairs;
}

// From the row that has `key` to the rows that it refers to.
OwnerPath make_forward_path(const ForeignKey& key) {
  return {.columns = key.columns,
          .parent_columns = key.target_columns,
          .enforced = key.validated,
          .has_period = key.has_period};
}

OwnerPath make_reverse_path(const ForeignKey& key) {
  return {
      .columns = key.target_columns, .parent_columns = key.columns, .has_period = key.has_period};
}

OwnerPath build_explicit_path(const Table& child, const Table& parent, const ViaRule& rule) {
  OwnerPath path;
  for (const auto& [own, parents] : rule.join) {
    path.columns.push_back(own);
    path.parent_columns.push_back(parents);
  }
  // A join that lists the columns of a PERIOD key means that key, in whatever order it lists them.
  for (const ForeignKey& key : child.foreign_keys) {
    if (key.target == parent.name && is_same_join(key, path.columns, path.parent_columns)) {
      if (key.has_period) {
        return make_forward_path(key);
      }
      path.enforced = path.enforced || key.validated;
    }
  }
  for (const ForeignKey& key : parent.foreign_keys) {
    if (key.has_period && key.target == child.name &&
        is_same_join(key, path.parent_columns, path.columns)) {
      return make_reverse_path(key);
    }
  }
  return path;
}

std::vector<OwnerPath> find_declared_paths(const Table& child, const Table& parent) {
  std::vector<OwnerPath> paths;
  for (const ForeignKey& key : child.foreign_keys) {
    if (key.target == parent.name) {
      paths.push_back(make_forward_path(key));
      if (key.validated && are_all_not_null(child, key.columns)) {
        return {paths.back()};
      }
    }
  }
  if (paths.empty()) {
    for (const ForeignKey& key : parent.foreign_keys) {
      if (key.target == child.name) {
        paths.push_back(make_reverse_path(key));
      }
    }
  }
  return paths;
}

}  // namespace

const Column* find_single_primary_key(const Table& table) {
  for (const Index& index : table.indexes) {
    if (index.primary && !index.on_partition && index.columns.size() == 1) {
      return &table.column(index.columns.front());
    }
  }
  return nullptr;
}

bool is_in_foreign_key(const Table& table, const std::string& column) {
  return std::ranges::any_of(table.foreign_keys, [&](const ForeignKey& key) {
    return contains_all(key.columns, {column});
  });
}

bool are_all_not_null(const Table& table, const std::vector<std::string>& columns) {
  return std::ranges::all_of(columns,
                             [&](const std::string& name) { return table.column(name).not_null; });
}

bool contains_all(const std::vector<std::string>& columns,
                  const std::vector<std::string>& expected) {
  return std::ranges::all_of(
      expected, [&](const std::string& name) { return std::ranges::contains(columns, name); });
}

bool is_unique(const Table& table, const std::vector<std::string>& columns) {
  return std::ranges::any_of(table.indexes, [&](const Index& index) {
    return index.unique && index.valid && !index.partial && !index.on_partition &&
           contains_all(columns, index.columns);
  });
}

bool is_same_join(const ForeignKey& key, const std::vector<std::string>& columns,
                  const std::vector<std::string>& target_columns) {
  return pair_columns(key.columns, key.target_columns) == pair_columns(columns, target_columns);
}

const Column& require_configured_column(const Table& table, const std::string& name,
                                        const std::string& where) {
  const Column* column = table.find_column(name);
  if (column == nullptr) {
    std::vector<std::string> names;
    for (const Column& each : table.columns) {
      names.push_back(format_display_name(each.name));
    }
    throw PreconditionError(
        {"classification", table.name.display(),
         fmt::format("{}: the table has no column {}", where, format_display_name(name)),
         fmt::format("did you mean {}?", format_yaml_scalar(find_nearest_name(name, names)))});
  }
  if (column->generated) {
    throw PreconditionError(
        {"classification", table.name.display(),
         fmt::format("{} decides who owns a row, but is generated, so the change stream "
                     "does not carry it",
                     format_display_name(name)),
         "use a stored column, or ALTER COLUMN ... DROP EXPRESSION"});
  }
  return *column;
}

std::vector<OwnerPath> resolve_owner_paths(const Table& child, const Table& parent,
                                           const ViaRule& rule) {
  std::vector<OwnerPath> paths = rule.join.empty()
                                     ? find_declared_paths(child, parent)
                                     : std::vector{build_explicit_path(child, parent, rule)};
  if (paths.empty()) {
    throw PreconditionError(
        {"classification", child.name.display(),
         fmt::format("{}: no foreign key joins it to {}", rule.table.where, parent.name.display()),
         fmt::format("name the columns: via: {{table: {}, join: {{OWN: THEIRS}}}}",
                     format_yaml_scalar(parent.name.display()))});
  }
  for (OwnerPath& path : paths) {
    path.condition = rule.condition;
    for (std::size_t i = 0; i < path.columns.size(); ++i) {
      path.column_types.push_back(
          require_configured_column(child, path.columns[i], rule.table.where).base_type);
      require_configured_column(parent, path.parent_columns[i], rule.table.where);
    }
  }
  return paths;
}

}  // namespace pgreshard

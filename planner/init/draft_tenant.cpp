#include <fmt/format.h>

#include <algorithm>

#include "core/ownership/classification/classification.hpp"
#include "core/ownership/classification/owner_paths.hpp"
#include "core/util/errors.hpp"
#include "core/util/spelling.hpp"
#include "core/util/sql_text.hpp"
#include "planner/init/draft_steps.hpp"
#include "planner/init/inflection.hpp"

namespace pgreshard {
namespace {

const Table& resolve_table_argument(const Catalog& catalog, const std::string& typed) {
  const auto parts = parse_sql_name(typed);
  if (parts && parts->size() <= 2) {
    const QualifiedName name{parts->size() == 2 ? parts->front() : "", parts->back()};
    if (const Table* table = resolve_table(catalog.tables, name)) {
      return *table;
    }
  }
  std::vector<std::string> names;
  for (const Table& table : catalog.tables) {
    names.push_back(table.name.display());
  }
  throw UsageError(fmt::format("--tenant-table: there is no table {}; did you mean '{}'?", typed,
                               find_nearest_name(typed, names)));
}

std::string resolve_column_argument(const Catalog& catalog, const std::string& typed) {
  const auto parts = parse_sql_name(typed);
  std::vector<std::string> names;
  for (const Table& table : catalog.tables) {
    if (parts && parts->size() == 1 && table.find_column(parts->front()) != nullptr) {
      return parts->front();
    }
    for (const Column& column : table.columns) {
      names.push_back(format_display_name(column.name));
    }
  }
  throw UsageError(fmt::format("--tenant-column: no table has a column {}; did you mean '{}'?",
                               typed, find_nearest_name(typed, names)));
}

const Column& get_tenant_key(const Table& table) {
  const Column* key = find_single_primary_key(table);
  if (key == nullptr || get_tenant_type(*key).empty()) {
    throw UsageError(fmt::format(
        "{} needs a primary key of one integer, uuid or text column to be the tenant table; "
        "otherwise give only --tenant-column",
        table.name.display()));
  }
  return *key;
}

// The table whose primary key the tenant column references, if a foreign key says so.
std::optional<QualifiedName> find_referenced_table(const Catalog& catalog,
                                                   const std::string& column) {
  for (const Table& table : catalog.tables) {
    for (const ForeignKey& key : table.foreign_keys) {
      const Table* target =
          key.columns == std::vector{column} ? resolve_table(catalog.tables, key.target) : nullptr;
      const Column* primary = target == nullptr ? nullptr : find_single_primary_key(*target);
      if (primary != nullptr && primary->name == key.target_columns.front() &&
          target->find_column(column) == nullptr) {
        return key.target;
      }
    }
  }
  return std::nullopt;
}

// Whether this column of a table cannot be the tenant, because of its type or where it points.
bool references_other_table(const Table& table, const Column& column, const Table& tenants) {
  const Column& tenant_key = get_tenant_key(tenants);
  return get_tenant_type(column) != get_tenant_type(tenant_key) ||
         std::ranges::any_of(table.foreign_keys, [&](const auto& key) {
           return key.columns == std::vector{column.name} &&
                  (key.target == tenants.name ? key.target_columns.front() != tenant_key.name
                                              : key.target_columns.front() != column.name);
         });
}

bool is_named_after(const std::string& column, const Table& tenants) {
  const std::vector<std::string> names = guess_table_names(strip_suffix(column, "id"));
  return std::ranges::contains(names, to_snake_case(tenants.name.name)) ||
         (column == get_tenant_key(tenants).name && !strip_suffix(column, "id").empty());
}

// The name that most tables use for the tenant, and none for anything else.
void choose_tenant_column(const Catalog& catalog, const Table& tenants, Draft& draft) {
  std::map<std::string, int> votes;
  std::map<std::string, bool> vetoed;
  for (const Table& table : catalog.tables) {
    for (const Column& column : table.columns) {
      const bool points = std::ranges::any_of(table.foreign_keys, [&](const ForeignKey& key) {
        return key.target == tenants.name && key.columns == std::vector{column.name};
      });
      if (&table != &tenants && references_other_table(table, column, tenants)) {
        vetoed[column.name] = true;
      } else if (&table != &tenants && !strip_suffix(column.name, "id").empty() &&
                 ((points && column.not_null) || is_named_after(column.name, tenants))) {
        ++votes[column.name];
      }
    }
  }
  int most = 0;
  for (const auto& [name, count] : votes) {
    if (count > most && !vetoed[name]) {
      most = count;
      draft.tenant_column = name;
      draft.tenant_column_reason =
          fmt::format("the commonest column that names a row of {}", tenants.name.display());
    }
  }
}

}  // namespace

void draft_tenant(const Catalog& catalog, const std::string& tenant_table,
                  const std::string& tenant_column, Draft& draft) {
  if (catalog.tables.empty()) {
    throw UsageError("--source has no tables; does it name the application's database?");
  }
  if (!tenant_column.empty()) {
    draft.tenant_column = resolve_column_argument(catalog, tenant_column);
    draft.tenant_column_reason = "given with --tenant-column";
    draft.tenant_table = find_referenced_table(catalog, draft.tenant_column);
  }
  if (!tenant_table.empty()) {
    const Table& tenants = resolve_table_argument(catalog, tenant_table);
    get_tenant_key(tenants);
    draft.tenant_table = tenants.name;
    if (tenant_column.empty()) {
      choose_tenant_column(catalog, tenants, draft);
    }
  }
  for (const Table& table : catalog.tables) {
    if (table.name != draft.tenant_table && table.find_column(draft.tenant_column) != nullptr) {
      draft.by_column.push_back(table.name);
    }
  }
  std::sort(draft.by_column.begin(), draft.by_column.end());
}

}  // namespace pgreshard

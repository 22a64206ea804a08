#include "core/ownership/classification/classification.hpp"

#include <fmt/format.h>

#include <map>

#include "core/ownership/classification/owner_paths.hpp"
#include "core/util/spelling.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

[[noreturn]] void refuse_table(const QualifiedName& name, std::string cause, std::string remedy) {
  throw PreconditionError({"classification",
                           name.schema.empty() ? format_display_name(name.name) : name.display(),
                           std::move(cause), std::move(remedy)});
}

std::string get_primary_key_column(const Table& table, const std::string& where) {
  if (const Column* key = find_single_primary_key(table)) {
    return key->name;
  }
  refuse_table(table.name, where + ": the tenant table has no primary key of one column",
               fmt::format("name its tenant column under tables: {}: {{column: NAME}}",
                           format_yaml_scalar(table.name.display())));
}

// Orders the tables depth first, so that each parent comes before its children.
class Classifier {
 public:
  Classifier(const Catalog& catalog, const TenancyConfig& tenancy)
      : catalog_(catalog), tenancy_(tenancy) {}

  Classification run() {
    if (tenancy_.table) {
      collect_problems([&] { tenant_table_ = &require_named_table(*tenancy_.table); });
    }
    for (const TableRule& rule : tenancy_.tables) {
      collect_problems([&] { add_rule(rule); });
    }
    if (tenant_table_ != nullptr) {
      place(*tenant_table_);
    }
    for (const Table& table : catalog_.tables) {
      place(table);
    }
    for (const Table& table : catalog_.ignored.relations) {
      if (tenancy_.is_ignored_schema(table.name.schema)) {
        sharding_schema_.ignored_schemas.insert(table.name.schema);
      }
    }
    if (sharding_schema_.tenant_type.empty() ||
        (problems_.empty() && sharding_schema_.with_role(TableRole::tenant).empty())) {
      collect_problems([&] { refuse_without_tenants(); });
    }
    return {std::make_shared<const ShardingSchema>(std::move(sharding_schema_)),
            std::move(problems_), std::move(tables_without_rule_)};
  }

 private:
  struct Placement {
    bool finished = false;
    std::optional<std::size_t> index;  // none if the table has a problem
  };

  template <typename Step>
  void collect_problems(const Step& step) {
    try {
      step();
    } catch (const PreconditionError& refusal) {
      problems_.append_range(refusal.problems());
    }
  }

  void refuse_without_tenants() const {
    std::vector<std::string> names;
    for (const Table& table : catalog_.tables) {
      if (table.find_column(tenancy_.column) != nullptr && !problems_.empty()) {
        return;
      }
      for (const Column& column : table.columns) {
        names.push_back(format_display_name(column.name));
      }
    }
    throw PreconditionError(
        {"classification", "tenant", "no table belongs to tenants",
         names.empty() || tenancy_.column.empty()
             ? "check that the shard's URL names the application's database"
             : fmt::format("tenant.column is {}; did you mean {}?",
                           format_display_name(tenancy_.column),
                           format_yaml_scalar(find_nearest_name(tenancy_.column, names)))});
  }

  [[nodiscard]] const Table& require_named_table(const ConfiguredName& configured) const {
    if (const Table* table = resolve_table(catalog_.tables, configured.name)) {
      return *table;
    }
    std::vector<std::string> names;
    for (const Table& table : catalog_.tables) {
      names.push_back(table.name.display());
      for (const Leaf& leaf : table.leaves) {
        if (table.partitioned && leaf.name.name == configured.name.name) {
          refuse_table(configured.name, configured.where + ": this is a partition",
                       fmt::format("write one rule for {}, which covers all its partitions",
                                   table.name.display()));
        }
      }
    }
    refuse_table(
        configured.name, configured.where + ": there is no such table, or several schemas have one",
        names.empty() ? ""
                      : fmt::format("did you mean {}?", format_yaml_scalar(find_nearest_name(
                                                            configured.name.name, names))));
  }

  void add_rule(const TableRule& rule) {
    if (rule.is_optional) {
      if (const Table* table = resolve_table(catalog_.tables, rule.table.name)) {
        rules_.emplace(table, &rule);
      }
      return;
    }
    if (rule.role == TableRole::local &&
        resolve_table(catalog_.tables, rule.table.name) == nullptr &&
        (resolve_table(catalog_.foreign_tables, rule.table.name) != nullptr ||
         resolve_table(catalog_.materialized_views, rule.table.name) != nullptr)) {
      return;
    }
    const Table& table = require_named_table(rule.table);
    if (const auto [first, fresh] = rules_.emplace(&table, &rule); !fresh) {
      refuse_table(table.name,
                   fmt::format("{}: it already has a rule at {}", rule.table.where,
                               first->second->table.where),
                   "remove one of them");
    }
  }

  std::optional<std::size_t> place(const Table& table) {
    const auto [entry, fresh] = placements_.try_emplace(&table);
    Placement& placement = entry->second;
    if (fresh) {
      collect_problems([&] {
        if (std::optional<ClassifiedTable> placed = apply_rules(table)) {
          placement.index = sharding_schema_.tables.size();
          sharding_schema_.tables.push_back(std::move(*placed));
        }
      });
      placement.finished = true;
    } else if (!placement.finished) {
      refuse_table(table.name, "its via rules lead back to itself",
                   "give one table of the circle a tenant column, or a path that leaves it");
    }
    return placement.index;
  }

  // Returns nullopt if a parent has a problem, which is reported for the parent.
  std::optional<ClassifiedTable> apply_rules(const Table& table) {
    ClassifiedTable placed{table, TableRole::tenant};
    if (const auto found = rules_.find(&table); found != rules_.end()) {
      const TableRule& rule = *found->second;
      placed.role = rule.role;
      placed.ownerless_condition = rule.ownerless_condition;
      placed.nulls = rule.nulls;
      if (!rule.column.empty()) {
        set_tenant_column(placed, rule.column, rule.table.where);
      }
      for (const ViaRule& via : rule.via) {
        if (!add_paths(placed, via)) {
          return std::nullopt;
        }
      }
      if (&table == tenant_table_ && rule.role == TableRole::reference) {
        set_tenant_column(placed, get_reference_tenant_column(table, rule), rule.table.where);
      }
      replace_path_with_column(placed, rule);
    } else if (&table == tenant_table_ && tenancy_.table) {
      const std::string& where = tenancy_.table->where;
      set_tenant_column(placed, get_primary_key_column(table, where), where);
    } else if (table.find_column(tenancy_.column) != nullptr) {
      set_tenant_column(placed, tenancy_.column, "tenant.column");
    } else {
      tables_without_rule_.insert(table.name);
      refuse_table(table.name, "nothing says who owns its rows",
                   fmt::format("list {} under tables: as {{column: NAME}}, {{via: TABLE}}, "
                               "reference, local or ignore",
                               format_yaml_scalar(table.name.display())));
    }
    return placed;
  }

  [[nodiscard]] std::string get_reference_tenant_column(const Table& table,
                                                        const TableRule& rule) const {
    return find_single_primary_key(table) == nullptr &&
                   table.find_column(tenancy_.column) != nullptr
               ? tenancy_.column
               : get_primary_key_column(table, rule.table.where);
  }

  // A foreign key to the tenant column of a reference table holds the tenant, so it needs no join.
  void replace_path_with_column(ClassifiedTable& table, const TableRule& rule) {
    if (table.paths.size() != 1) {
      return;
    }
    const OwnerPath path = table.paths.front();
    if (sharding_schema_.tables[path.parent].role == TableRole::reference && path.enforced &&
        path.condition.empty() && path.columns.size() == 1) {
      table.paths.clear();
      set_tenant_column(table, path.columns.front(), rule.table.where);
    }
  }

  bool add_paths(ClassifiedTable& child, const ViaRule& via) {
    const Table& parent = require_named_table(via.table);
    const std::optional<std::size_t> index = place(parent);
    if (!index) {
      return false;
    }
    const ClassifiedTable& owner = sharding_schema_.tables[*index];
    if (owner.role != TableRole::tenant && owner.tenant_column.empty()) {
      refuse_table(child.name,
                   fmt::format("{}: {} does not belong to tenants, so it cannot own rows",
                               via.table.where, parent.name.display()),
                   "choose a path that ends at a tenant");
    }
    for (OwnerPath& path : resolve_owner_paths(child, parent, via)) {
      // Otherwise an update on home would give rows on another shard to another tenant.
      if (owner.role == TableRole::reference &&
          path.parent_columns != std::vector{owner.tenant_column}) {
        refuse_table(
            child.name,
            fmt::format(
                "{}: {} is a reference table, so a path must join its column {} and no other",
                via.table.where, parent.name.display(), format_display_name(owner.tenant_column)),
            "choose another path, or give the table a tenant column");
      }
      path.parent = *index;
      child.paths.push_back(std::move(path));
    }
    return true;
  }

  void set_tenant_column(ClassifiedTable& table, const std::string& name,
                         const std::string& where) {
    const Column& column = require_configured_column(table, name, where);
    const std::string type = get_tenant_type(column);
    if (type.empty()) {
      refuse_table(
          table.name,
          fmt::format("its tenant column {} has type {}{}", format_display_name(name), column.type,
                      column.deterministic ? "" : " with a nondeterministic collation"),
          "use an integer, uuid, text or varchar column with a deterministic collation");
    }
    if (sharding_schema_.tenant_type.empty()) {
      sharding_schema_.tenant_type = type;
      first_typed_ = fmt::format("{} in {}", column.type, table.name.display());
    } else if (sharding_schema_.tenant_type != type) {
      refuse_table(table.name,
                   fmt::format("its tenant column {} has type {}, but the tenant is {}",
                               format_display_name(name), column.type, first_typed_),
                   "change the column's type, or give the table a rule of its own under tables:");
    }
    table.tenant_column = name;
  }

  const Catalog& catalog_;
  const TenancyConfig& tenancy_;
  const Table* tenant_table_ = nullptr;
  std::map<const Table*, const TableRule*> rules_;
  std::map<const Table*, Placement> placements_;
  std::string first_typed_;
  ShardingSchema sharding_schema_;
  Problems problems_;
  std::set<QualifiedName> tables_without_rule_;
};

}  // namespace

const Table* resolve_table(const std::vector<Table>& tables, const QualifiedName& name) {
  std::vector<const Table*> elsewhere;
  for (const Table& table : tables) {
    if (table.name.name != name.name) {
      continue;
    }
    if (table.name.schema == (name.schema.empty() ? "public" : name.schema)) {
      return &table;
    }
    elsewhere.push_back(&table);
  }
  return name.schema.empty() && elsewhere.size() == 1 ? elsewhere.front() : nullptr;
}

std::string get_tenant_type(const Column& column) {
  static const std::map<std::string, std::string> types{
      {"smallint", "bigint"}, {"integer", "bigint"}, {"bigint", "bigint"},
      {"uuid", "uuid"},       {"text", "text"},      {"character varying", "text"}};
  const auto found = types.find(column.base_type);
  return found == types.end() || !column.deterministic ? "" : found->second;
}

Classification classify(const Catalog& catalog, const TenancyConfig& tenancy) {
  return Classifier(catalog, tenancy).run();
}

}  // namespace pgreshard

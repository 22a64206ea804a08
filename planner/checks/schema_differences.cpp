#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <map>

#include "core/ownership/classification/owner_paths.hpp"
#include "core/ownership/row_constraints.hpp"
#include "core/postgres/connection/search_path.hpp"
#include "core/util/sql_text.hpp"
#include "planner/check_context.hpp"
#include "planner/differences/facts.hpp"
#include "planner/sql/schema_facts.hpp"
#include "planner/sql/schema_objects.hpp"

// Column order, partition bounds and the names of indexes and constraints may differ. So may
// whether a constraint is validated or exempts replication, and whether a column is virtual.
namespace pgreshard {
namespace {

// One property of a table. Two shards match if their properties have the same normalized form.
struct Trait {
  std::string shown;
  Problem::Severity if_missing = Problem::Severity::error;
};
using Traits = std::map<std::string, Trait>;  // by shape

// A type, function or view.
struct Definition {
  std::string text;
  bool is_short = false;
  Problem::Severity if_different = Problem::Severity::error;
};

struct SchemaOutline {
  std::map<QualifiedName, Traits> tables;
  std::map<std::string, Definition> objects;
};

// A dump and restore regroups an expression's parentheses and moves its casts to text.
std::string strip_grouping(std::string text) {
  std::erase_if(text, [](char letter) { return letter == '(' || letter == ')'; });
  for (const std::string_view cast : {"::text[]", "::text"}) {
    for (auto at = text.find(cast); at != std::string::npos; at = text.find(cast, at)) {
      text.erase(at, cast.size());
    }
  }
  return text;
}

std::string normalize_expression(std::string text) {
  static const std::string exemption = strip_grouping(std::string(kReplicationExemption)) + " OR ";
  text = strip_grouping(std::move(text));
  boost::replace_all(text, exemption, "");
  return text;
}

// `definition` is a row of schema_facts.sql. A CHECK that only rejects NULL has the shape of NOT
// NULL, which is how NOT NULL exempts replication, and how it is NOT VALID before PostgreSQL 18.
std::string get_fact_shape(const std::string& definition) {
  std::string shape = normalize_expression(definition);
  if (shape.starts_with("CHECK ")) {
    boost::replace_all(shape, " IS DISTINCT FROM NULL", " IS NOT NULL");
    boost::replace_all(shape, " NO INHERIT", "");
    std::erase(shape, '"');
  }
  return shape;
}

void add_column_traits(const Column& column, Traits& traits) {
  const std::string name = format_display_name(column.name);
  const std::string generated =
      column.generated ? fmt::format(" GENERATED AS {}", column.default_expression) : "";
  const std::string shown =
      fmt::format("column {} {}{}{}", name, column.type,
                  column.deterministic ? "" : " COLLATE " + column.collation, generated);
  traits[normalize_expression(shown)] = {shown};
  if (column.rejects_null) {
    traits[get_fact_shape(fmt::format("CHECK ({} IS NOT NULL)", quote_name(column.name)))] = {
        fmt::format("NOT NULL on column {}", name)};
  }
  if (!column.generated && !column.default_expression.empty()) {
    const std::string value = fmt::format("default {} for {}", column.default_expression, name);
    traits[normalize_expression(value)] = {value, Problem::Severity::warning};
  }
}

void add_index_trait(const Index& index, Traits& traits) {
  const std::string kind =
      fmt::format("{}{}{}index", index.deferrable ? "deferrable " : "",
                  index.unique ? "unique " : "", index.exclusion ? "exclusion " : "");
  std::string body = index.definition.substr(index.definition.rfind(" USING "));
  if (const std::size_t storage = body.find(" WITH ("); storage != std::string::npos) {
    body.erase(storage, body.find(')', storage) + 1 - storage);
  }
  traits[normalize_expression(kind + body)] = {
      fmt::format("{} {}{}", kind, format_display_name(index.name), body)};
}

bool is_ownership_path(const ShardingSchema& sharding_schema, const Table& table,
                       const ForeignKey& key) {
  const auto has_path = [&](const QualifiedName& child, const QualifiedName& parent,
                            bool is_forward) {
    const ClassifiedTable* classified = sharding_schema.find(child);
    return classified != nullptr &&
           std::ranges::any_of(classified->paths, [&](const OwnerPath& path) {
             return sharding_schema.tables[path.parent].name == parent &&
                    (is_forward ? is_same_join(key, path.columns, path.parent_columns)
                                : is_same_join(key, path.parent_columns, path.columns));
           });
  };
  return has_path(table.name, key.target, true) || has_path(key.target, table.name, false);
}

void add_foreign_key_trait(const ShardingSchema& sharding_schema, const Table& table,
                           const ForeignKey& key, Traits& traits) {
  const std::string shown =
      fmt::format("{}foreign key ({}) to {} ({}){}", key.has_period ? "PERIOD " : "",
                  format_column_list(key.columns), key.target.display(),
                  format_column_list(key.target_columns), key.enforced ? "" : " NOT ENFORCED");
  const bool is_required = key.enforced || is_ownership_path(sharding_schema, table, key);
  traits[shown] = {shown, is_required ? Problem::Severity::error : Problem::Severity::warning};
}

Traits describe_table_traits(const ShardingSchema& sharding_schema, const Table& table) {
  Traits traits;
  if (table.partitioned) {
    traits["partitioned"] = {"partitions"};
  }
  if (!table.key.empty()) {
    const std::string key = fmt::format("rows identified by ({})", format_column_list(table.key));
    traits[key] = {key};
  }
  for (const Column& column : table.columns) {
    add_column_traits(column, traits);
  }
  for (const Index& index : table.indexes) {
    if (index.valid && !index.on_partition && (index.unique || index.exclusion)) {
      add_index_trait(index, traits);
    }
  }
  for (const ForeignKey& key : table.foreign_keys) {
    add_foreign_key_trait(sharding_schema, table, key, traits);
  }
  return traits;
}

SchemaOutline read_schema_outline(const InspectedShard& shard, const TenancyConfig& tenancy,
                                  bool with_queries) {
  const CatalogSearchPath catalog_path(*shard.session);
  SchemaOutline outline;
  for (const Table& table : shard.catalog.tables) {
    outline.tables[table.name] =
        describe_table_traits(*shard.classification.sharding_schema, table);
  }
  const std::string tables = format_copied_table_oids(shard);
  for (const Row& row : shard.session->query(std::string(sql::schema_facts), {tables})) {
    outline.tables[{row.text(0), row.text(1)}][get_fact_shape(row.text(3))] = {row.text(2) +
                                                                               row.text(3)};
  }
  for (const Row& row : shard.session->query(std::string(sql::schema_objects),
                                             {tables, with_queries ? "true" : "false"})) {
    if (is_ignored_object(tenancy, row.text(4), row.optional(5))) {
      continue;
    }
    outline.objects[row.text(0)] = {
        row.text(1), row.boolean(2),
        row.boolean(3) ? Problem::Severity::error : Problem::Severity::warning};
  }
  return outline;
}

struct NamedOutline {
  std::string shard;
  SchemaOutline outline;
};

// Reports what `has` has and `lacks` lacks.
void report_missing(const ShardingSchema& sharding_schema, const NamedOutline& has,
                    const NamedOutline& lacks, Findings& findings) {
  const std::string remedy = "run the same migration on every shard, then `pgreshard install`";
  for (const auto& [name, traits] : has.outline.tables) {
    const auto report = [&, &table = name](Problem::Severity severity, std::string_view what) {
      const ClassifiedTable* placed = sharding_schema.find(table);
      if (placed != nullptr && placed->role == TableRole::local) {
        severity = std::max(severity, Problem::Severity::warning);
      }
      findings.add(severity, table.display(),
                   fmt::format("{} has {}, and {} has not", has.shard, what, lacks.shard), remedy);
    };
    const auto other = lacks.outline.tables.find(name);
    if (other == lacks.outline.tables.end()) {
      report(Problem::Severity::error, "this table");
      continue;
    }
    for (const auto& [shape, trait] : traits) {
      if (!other->second.contains(shape)) {
        report(trait.if_missing, trait.shown);
      }
    }
  }
}

// One that is missing is only a warning: a table that needs it differs too.
void report_objects(const NamedOutline& origin, const NamedOutline& other, Findings& findings) {
  const std::string remedy = "run the same migration on every shard";
  std::vector<std::string> missing;
  for (const auto& [name, ours] : origin.outline.objects) {
    const auto theirs = other.outline.objects.find(name);
    if (theirs == other.outline.objects.end()) {
      missing.push_back(name);
    } else if (normalize_expression(theirs->second.text) != normalize_expression(ours.text)) {
      findings.add(ours.if_different, name,
                   ours.is_short ? fmt::format("is ({}) on {}, and ({}) on {}", ours.text,
                                               origin.shard, theirs->second.text, other.shard)
                                 : fmt::format("has one definition on {}, and another on {}",
                                               origin.shard, other.shard),
                   remedy);
    }
  }
  if (!missing.empty()) {
    findings.warning(
        other.shard,
        fmt::format("lacks {}, which {} has", format_name_sample(missing), origin.shard), remedy);
  }
}

void check_schema_differences(const CheckContext& context, Findings& findings) {
  const bool one_version = std::ranges::all_of(context.shards, [&](const InspectedShard& shard) {
    return shard.session->server_version() / 10000 ==
           context.origin().session->server_version() / 10000;
  });
  const NamedOutline origin{
      context.origin().name(),
      read_schema_outline(context.origin(), context.config.tenancy, one_version)};
  for (auto shard = context.shards.begin() + 1; shard != context.shards.end(); ++shard) {
    if (shard->empty()) {
      findings.add(
          context.phase == CheckPhase::move ? Problem::Severity::error : Problem::Severity::note,
          shard->name(), "has no tables yet", "`pgreshard install` gives it the schema");
      continue;
    }
    const NamedOutline other{shard->name(),
                             read_schema_outline(*shard, context.config.tenancy, one_version)};
    report_missing(*context.sharding_schema, origin, other, findings);
    report_missing(*context.sharding_schema, other, origin, findings);
    report_objects(origin, other, findings);
  }
}

const RegisterCheck kSchemaDifferences("schema-differences", check_schema_differences);

}  // namespace
}  // namespace pgreshard

#include "core/postgres/catalog.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "core/postgres/connection/search_path.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "core/postgres/replication/snapshot.hpp"
#include "core/postgres/sql/catalog_columns.hpp"
#include "core/postgres/sql/catalog_foreign_keys.hpp"
#include "core/postgres/sql/catalog_indexes.hpp"
#include "core/postgres/sql/catalog_relations.hpp"
#include "core/postgres/sql/catalog_version.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

std::vector<std::string> parse_json_names(std::string_view json) {
  return nlohmann::json::parse(json).get<std::vector<std::string>>();
}

// Only a SQL_ASCII database can send other bytes. The configuration and the seals could not hold
// them.
void require_utf8(const Session& session, const Table& table, std::string_view name) {
  if (std::ranges::none_of(name, [](unsigned char code) { return code > 127; })) {
    return;
  }
  const auto printed = [](const nlohmann::json& text, nlohmann::json::error_handler_t invalid) {
    return text.dump(-1, ' ', false, invalid);
  };
  using enum nlohmann::json::error_handler_t;
  if (printed(name, replace) != printed(name, ignore)) {
    throw PreconditionError(Problem{
        "names", printed(table.name.display(), replace) + " on " + session.name(),
        "the name " + printed(name, replace) + " is not UTF-8, and the encoding is SQL_ASCII",
        "rename it; values in any encoding can move"});
  }
}

bool can_identify_rows(const Table& table, const Index& index) {
  return index.unique && index.valid && !index.deferrable && !index.partial &&
         !index.on_partition && std::ranges::all_of(index.columns, [&](const std::string& name) {
           const Column* column = table.find_column(name);
           return column != nullptr && column->not_null && !column->generated;
         });
}

std::vector<std::string> choose_key(const Table& table) {
  const auto rank = [](const Index& index) {
    return std::tuple(!index.replica_identity, !index.primary, index.is_temporal(),
                      index.columns.size());
  };
  const Index* best = nullptr;
  for (const Index& index : table.indexes) {
    if (can_identify_rows(table, index) && (best == nullptr || rank(index) < rank(*best))) {
      best = &index;
    }
  }
  return best == nullptr ? std::vector<std::string>{} : best->columns;
}

// Where the leaves differ, the one that tells least about an old row.
char find_weakest_identity(const Table& table) {
  for (const char kind : {'n', 'd', 'i', 'f'}) {
    if (std::ranges::any_of(table.leaves,
                            [&](const Leaf& leaf) { return leaf.replica_identity == kind; })) {
      return kind;
    }
  }
  return table.replica_identity;
}

class CatalogReader {
 public:
  explicit CatalogReader(Session& session) : session_(session) {}

  Catalog read() {
    for (const Row& row : session_.run(std::string(sql::catalog_relations))) {
      add_relation(row);
    }
    const Parameters roots{format_array(root_oids_)};
    const Parameters all{format_array(all_oids_)};
    for (const Row& row : session_.query(std::string(sql::catalog_columns), roots)) {
      add_column(row);
    }
    for (const auto& [table, kind] : roots_) {
      require_utf8(session_, table, table.name.display());
      for (const Column& column : table.columns) {
        require_utf8(session_, table, column.name);
      }
    }
    for (const Row& row : session_.query(std::string(sql::catalog_indexes), all)) {
      add_index(row);
    }
    for (const Row& row : session_.query(std::string(sql::catalog_foreign_keys), all)) {
      add_foreign_key(row);
    }
    return finish();
  }

 private:
  struct Root {
    Table table;
    char kind = 'r';
  };
  struct Relation {
    std::size_t root = 0;
    bool partition = false;
    std::optional<std::size_t> leaf;
  };

  void add_relation(const Row& row) {
    const QualifiedName name{row.text(2), row.text(3)};
    const char kind = row.view(4).front();
    const char identity = row.view(5).front();
    Relation relation{.root = roots_.size(), .partition = row.integer(0) != row.integer(1)};
    if (!relation.partition) {
      roots_.push_back({{.name = name,
                         .oid = static_cast<std::uint32_t>(row.integer(0)),
                         .partitioned = kind == 'p',
                         .replica_identity = identity,
                         .rows = -1},
                        kind});
      root_oids_.push_back(row.text(0));
    } else if (const auto root = relations_.find(row.integer(1)); root != relations_.end()) {
      relation.root = root->second.root;
    } else {
      return;  // a partition of an extension's table
    }
    if (kind != 'p') {
      Table& table = roots_[relation.root].table;
      relation.leaf = table.leaves.size();
      table.leaves.push_back(
          {.name = name, .replica_identity = identity, .logged = row.boolean(6)});
      table.bytes += row.integer(7);
      if (row.real(8) >= 0) {
        table.rows = std::max(table.rows, 0.0) + row.real(8);
      }
    }
    relations_[row.integer(0)] = relation;
    all_oids_.push_back(row.text(0));
  }

  void add_column(const Row& row) {
    Table& table = roots_[relations_.at(row.integer(0)).root].table;
    table.columns.push_back({.name = row.text(1),
                             .type = row.text(2),
                             .base_type = row.text(3),
                             .operator_schema = row.text(4),
                             .collation = row.text(5),
                             .deterministic = row.boolean(6),
                             .not_null = row.boolean(7),
                             .generated = row.boolean(8),
                             .identity_always = row.boolean(9),
                             .portable_binary = row.boolean(10),
                             .default_expression = row.text(11),
                             .is_virtual = row.boolean(12),
                             .rejects_null = row.boolean(13)});
  }

  void add_index(const Row& row) {
    const Relation& relation = relations_.at(row.integer(0));
    Table& table = roots_[relation.root].table;
    Index index{.name = row.text(1),
                .definition = row.text(3),
                .columns = parse_json_names(row.view(4)),
                .inputs = parse_json_names(row.view(5)),
                .primary = row.boolean(6),
                .unique = row.boolean(7),
                .exclusion = row.boolean(8),
                .deferrable = row.boolean(9),
                .partial = row.boolean(10),
                .valid = row.boolean(11),
                .replica_identity = row.boolean(12),
                .on_partition = relation.partition};
    if (relation.leaf && index.valid && !index.deferrable) {
      Leaf& leaf = table.leaves[*relation.leaf];
      if ((leaf.replica_identity == 'd' && index.primary) ||
          (leaf.replica_identity == 'i' && index.replica_identity)) {
        leaf.identity = index.columns;
      }
    }
    const bool inherited = row.boolean(2);
    if (!relation.partition || (!inherited && (index.unique || index.exclusion))) {
      table.indexes.push_back(std::move(index));
    }
  }

  void add_foreign_key(const Row& row) {
    const Relation& from = relations_.at(row.integer(0));
    const auto target = relations_.find(row.integer(1));
    if (target == relations_.end()) {
      return;  // an extension fills its own tables on every shard
    }
    ForeignKey key{.name = row.text(2),
                   .columns = parse_json_names(row.view(3)),
                   .target = roots_[target->second.root].table.name,
                   .target_columns = parse_json_names(row.view(4)),
                   .validated = row.boolean(5) && !from.partition && !target->second.partition,
                   .enforced = row.boolean(6),
                   .has_period = row.boolean(7),
                   .on_delete = static_cast<ReferentialAction>(row.view(8).front()),
                   .on_update = static_cast<ReferentialAction>(row.view(9).front()),
                   .columns_set_on_delete = parse_json_names(row.view(10))};
    std::vector<ForeignKey>& keys = roots_[from.root].table.foreign_keys;
    const auto same = std::ranges::find_if(keys, [&](const ForeignKey& other) {
      return other.columns == key.columns && other.target == key.target &&
             other.target_columns == key.target_columns && other.has_period == key.has_period;
    });
    if (same == keys.end()) {
      keys.push_back(std::move(key));
    } else if (std::pair(key.validated, key.enforced) >
               std::pair(same->validated, same->enforced)) {
      *same = std::move(key);
    }
  }

  Catalog finish() {
    Catalog catalog;
    for (auto& [table, kind] : roots_) {
      table.key = choose_key(table);
      table.replica_identity = find_weakest_identity(table);
      if (kind == 'f') {
        catalog.foreign_tables.push_back(std::move(table));
      } else if (kind == 'm') {
        catalog.materialized_views.push_back(std::move(table));
      } else {
        catalog.tables.push_back(std::move(table));
      }
    }
    return catalog;
  }

  Session& session_;
  std::vector<Root> roots_;
  std::map<std::int64_t, Relation> relations_;  // by OID
  std::vector<std::string> root_oids_;
  std::vector<std::string> all_oids_;
};

}  // namespace

Catalog read_catalog(Session& session) {
  std::optional<Transaction> one_snapshot;
  if (!session.in_transaction()) {
    one_snapshot.emplace(session, kBeginSnapshot);
  }
  const CatalogSearchPath catalog_path(session);
  return CatalogReader(session).read();
}

std::string read_catalog_version(Session& session) {
  return session.run(std::string(sql::catalog_version)).front().text(0);
}

}  // namespace pgreshard

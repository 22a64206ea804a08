#include "copier/decode/stream.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "copier/sql/publication_changes.hpp"
#include "copier/sql/transfer_new_publications.hpp"
#include "core/postgres/lock_timeout.hpp"
#include "core/postgres/replication/slot.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/interrupt.hpp"

namespace pgreshard {
namespace {

// A new partition inherits a primary key, but no other replica identity.
bool new_partitions_lack_identity(const Table& table) {
  return table.partitioned && std::ranges::none_of(table.indexes, [](const Index& index) {
           return index.primary && !index.deferrable && !index.on_partition;
         });
}

std::string build_drop_publications_sql(const std::string& name) {
  return fmt::format("DROP PUBLICATION IF EXISTS {}, {};", quote_name(name),
                     quote_name(format_roots_publication_name(name)));
}

struct PublishedRelations {
  std::vector<std::string> relations;  // for all actions
  std::vector<std::string> roots;      // for inserts only
};

// The application's UPDATE and DELETE fail where they are published without a replica identity, or
// with a row filter outside it. So there is no filter, and where a new partition would have no
// identity, they are published for today's partitions only. The second publication gives those
// changes the root's name. It publishes no deletes, which also suits own_transactions.
PublishedRelations list_published_relations(const std::vector<const ClassifiedTable*>& tables) {
  std::vector<std::string> relations;
  std::vector<std::string> roots{get_own_transactions_table().quoted()};
  for (const ClassifiedTable* table : tables) {
    if (!new_partitions_lack_identity(*table)) {
      relations.push_back(table->relation());
      continue;
    }
    roots.push_back(table->relation());
    for (const Leaf& leaf : table->leaves) {
      relations.push_back(leaf.name.quoted());
    }
  }
  return {std::move(relations), std::move(roots)};
}

}  // namespace

std::string build_publication_sql(const std::string& name,
                                  const std::vector<std::string>& relations,
                                  std::string_view actions) {
  return fmt::format(
      "CREATE PUBLICATION {} {}{} WITH (publish = '{}', publish_via_partition_root = true);",
      quote_name(name), relations.empty() ? "" : "FOR TABLE ", join_with_commas(relations),
      actions);
}

void create_publications(Session& source, const std::string& name,
                         const std::vector<const ClassifiedTable*>& tables) {
  const auto [relations, roots] = list_published_relations(tables);
  // Reads and writes do not queue behind this lock, and autovacuum yields only after a second.
  run_with_lock_timeout(source, "create publication " + name, [&] {
    source.run(
        "SET LOCAL lock_timeout = '3s';" + build_drop_publications_sql(name) +
        build_publication_sql(name, relations, "insert, update, delete, truncate") +
        build_publication_sql(format_roots_publication_name(name), roots, "insert, truncate") +
        std::string(sql::transfer_new_publications));
  });
}

bool update_publications(Session& source, const std::string& name,
                         const std::vector<const ClassifiedTable*>& tables) {
  const auto [relations, roots] = list_published_relations(tables);
  std::string statements;
  run_with_lock_timeout(source, "update publication " + name, [&] {
    // The moves of a wave share their publications.
    source.query("SELECT pg_advisory_xact_lock(hashtextextended('publication ' || $1, 0))", {name});
    statements.clear();
    for (const Row row : source.query(std::string(sql::publication_changes),
                                      {name, format_array(relations),
                                       format_roots_publication_name(name), format_array(roots)})) {
      statements += row.view(0);
    }
    if (!statements.empty()) {
      source.run(statements);
    }
  });
  return !statements.empty();
}

// A transaction can commit before the slot is consistent and yet stay invisible, while it waits
// for a synchronous standby. Neither the stream nor a snapshot would have it.
void wait_until_past_is_visible(Session& source) {
  const std::string transaction_id =
      source.run("BEGIN; SET LOCAL synchronous_commit = local; SELECT pg_current_xact_id(); COMMIT")
          .front()
          .text(0);
  for (Duration poll_interval{1};
       !source
            .prepared("SELECT pg_snapshot_xmin(pg_current_snapshot()) > $1::xid8", {transaction_id})
            .front()
            .boolean(0);
       poll_interval = std::min(poll_interval * 2, Duration(200))) {
    sleep_interruptibly(poll_interval);
  }
}

Lsn create_stream(Session& source, const std::string& name, const ShardingSchema& sharding_schema,
                  const std::function<void(const std::string&)>& waiting) {
  drop_stream(source, name);
  create_publications(source, name, sharding_schema.with_role(TableRole::tenant));
  waiting(
      fmt::format("the writing transactions that are open on the server of {} must end before "
                  "a slot can start",
                  source.name()));
  const Lsn start = Lsn::parse(
      source.query("SELECT lsn FROM pg_create_logical_replication_slot($1, 'pgoutput')", {name})
          .front()
          .view(0));
  wait_until_past_is_visible(source);
  waiting("");
  return start;
}

QualifiedName get_own_transactions_table() {
  return {"pgreshard", "own_transactions"};
}

bool publishes_own_transactions(Session& source, const std::string& publication) {
  return !source
              .query(
                  "SELECT FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid "
                  "WHERE p.pubname = $1 AND r.prrelid = to_regclass($2)",
                  {format_roots_publication_name(publication),
                   get_own_transactions_table().quoted()})
              .empty();
}

void drop_stream(Session& source, const std::string& name) {
  drop_slot(source, name);
  source.run(build_drop_publications_sql(name));
}

}  // namespace pgreshard

#include "operations/sampling/sample_publications.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "copier/decode/stream.hpp"
#include "copier/sql/transfer_new_publications.hpp"
#include "core/postgres/lock_timeout.hpp"
#include "core/postgres/replication/slot.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/interrupt.hpp"
#include "mover/sql/unidentified_published_tables.hpp"
#include "operations/sql/monitor_sample_publications.hpp"
#include "operations/sql/orphaned_sample_publications.hpp"

namespace pgreshard {
namespace {

// A running sample holds the advisory lock (kSampleLockClass, the backend PID in its name).
constexpr int kSampleLockClass = 0x70677273;
constexpr std::string_view kSampleNamePrefix = "pgreshard_check_";
constexpr int kFirstVersionRejectingGeneratedIdentity = 180000;
constexpr std::chrono::seconds kSampleCleanupTimeout{5};

bool is_sampled(const ClassifiedTable& table) {
  return table.role == TableRole::tenant || table.role == TableRole::reference ||
         table.role == TableRole::copy_referenced;
}

// An identity other than the key or FULL would not let OwnerResolver find the old row.
bool can_publish_updates(const Table& table, const Leaf& leaf, int server_version) {
  if (leaf.replica_identity == 'f') {
    return server_version < kFirstVersionRejectingGeneratedIdentity ||
           std::ranges::none_of(table.columns, &Column::generated);
  }
  return !table.key.empty() && std::ranges::is_permutation(leaf.identity, table.key);
}

// Whether every present and future partition has a usable replica identity.
bool can_publish_root_updates(const Table& table, int server_version) {
  const auto is_inherited_identity = [](const Index& index) {
    return index.primary && !index.deferrable && !index.on_partition;
  };
  return (!table.partitioned || std::ranges::any_of(table.indexes, is_inherited_identity)) &&
         std::ranges::all_of(table.leaves, [&](const Leaf& leaf) {
           return leaf.logged && can_publish_updates(table, leaf, server_version);
         });
}

struct PublishedRelations {
  std::vector<std::string> with_updates;
  // Publishing a root here also gives the changes of its partitions the root's OID.
  std::vector<std::string> insert_only;
};

PublishedRelations plan_published_relations(const ShardingSchema& sharding_schema,
                                            int server_version) {
  PublishedRelations relations;
  for (const ClassifiedTable& table : sharding_schema.tables) {
    if (!is_sampled(table) || (!table.partitioned && !table.leaves.at(0).logged)) {
      continue;
    }
    if (can_publish_root_updates(table, server_version)) {
      relations.with_updates.push_back(table.relation());
      continue;
    }
    relations.insert_only.push_back(table.relation());
    for (const Leaf& leaf : table.leaves) {
      if (leaf.logged && can_publish_updates(table, leaf, server_version)) {
        relations.with_updates.push_back(leaf.name.quoted());
      }
    }
  }
  return relations;
}

std::string build_drop_publications_sql(const std::string& name) {
  return fmt::format("DROP PUBLICATION IF EXISTS {}, {}", quote_name(name),
                     quote_name(format_roots_publication_name(name)));
}

[[noreturn]] void throw_identity_lost() {
  throw PermanentError("sample.incomplete",
                       "a table lost its replica identity, or the sample's monitor session was "
                       "terminated, so the sample dropped its publications",
                       "sample again after the migration");
}

}  // namespace

SamplePublications::SamplePublications(const Endpoint& home, const SessionOptions& options,
                                       Session& control, const ShardingSchema& sharding_schema,
                                       Duration max_lifetime)
    : control_(control),
      monitor_(home, options),
      name_(fmt::format("{}{}", kSampleNamePrefix, control.get_backend_pid())) {
  const std::string lock = fmt::format("{}, {}", kSampleLockClass, control.get_backend_pid());
  control_.run(fmt::format("SELECT pg_advisory_lock({})", lock));
  // The loop starts first, so that the publications never exist without it.
  monitor_.run("SET client_connection_check_interval = 0");
  monitor_.send(fmt::format(
      fmt::runtime(sql::monitor_sample_publications), fmt::arg("lock", lock),
      fmt::arg("max_lifetime_ms", max_lifetime.count()),
      fmt::arg("unidentified_tables", quote_literal(sql::unidentified_published_tables)),
      fmt::arg("name", name_), fmt::arg("drop", build_drop_publications_sql(name_))));
  try {
    create(sharding_schema);
  } catch (...) {
    drop();
    throw;
  }
}

SamplePublications::~SamplePublications() {
  drop();
}

void SamplePublications::create(const ShardingSchema& sharding_schema) {
  PublishedRelations relations =
      plan_published_relations(sharding_schema, control_.server_version());
  const QualifiedName own_table = get_own_transactions_table();
  if (!control_
           .query("SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = $2",
                  {own_table.schema, own_table.name})
           .empty()) {
    relations.insert_only.push_back(own_table.quoted());
  }
  // Reads and writes do not queue behind this lock, and autovacuum yields only after a second.
  run_with_lock_timeout(control_, "publish the sampled tables", [&] {
    control_.run("SET LOCAL lock_timeout = '3s';" +
                 build_publication_sql(name_, relations.with_updates, "insert, update, delete") +
                 build_publication_sql(format_roots_publication_name(name_), relations.insert_only,
                                       "insert") +
                 std::string(sql::transfer_new_publications));
    // `sharding_schema` was read before the locks were taken.
    if (!control_.query(std::string(sql::unidentified_published_tables), {"^" + name_ + "$"})
             .empty()) {
      throw_identity_lost();
    }
  });
}

void SamplePublications::require_active() {
  if (monitor_.has_answered_by(Clock::now())) {
    throw_identity_lost();
  }
}

void SamplePublications::drop() noexcept {
  const Uninterruptible uninterruptible;
  const Deadline deadline = Clock::now() + kSampleCleanupTimeout;
  try {
    const DeadlineGuard timeout(control_, deadline);
    control_.run(build_drop_publications_sql(name_) + "; SELECT pg_advisory_unlock_all()");
  } catch (const std::exception& error) {
    spdlog::debug("{}; the monitor session drops publication {}", error.what(), name_);
    control_.close();
  }
  try {
    monitor_.has_answered_by(deadline);
  } catch (const std::exception& error) {
    spdlog::debug("{}", error.what());
  }
  monitor_.close();
}

Problems find_insert_only_tables(const ShardingSchema& sharding_schema, int server_version) {
  Problems problems;
  for (const ClassifiedTable& table : sharding_schema.tables) {
    const auto is_insert_only = [&](const Leaf& leaf) {
      return leaf.logged && !can_publish_updates(table, leaf, server_version);
    };
    if (is_sampled(table) && std::ranges::any_of(table.leaves, is_insert_only)) {
      problems.push_back({"sample.inserts-only", table.name.display(),
                          "it or one of its partitions has no usable replica identity, so its "
                          "updates and deletes were not sampled",
                          "add a primary key, or make its key the replica identity, and sample "
                          "again",
                          Problem::Severity::warning});
    }
  }
  return problems;
}

SchemaChanges plan_orphaned_sample_cleanup(Session& shard) {
  SchemaChanges changes;
  for (const Row row :
       shard.query(std::string(sql::orphaned_sample_publications),
                   {std::string(kSampleNamePrefix), std::to_string(kSampleLockClass)})) {
    changes.push_back({"drop the publication " + row.text(0), "",
                       "DROP PUBLICATION IF EXISTS " + quote_name(row.view(0))});
  }
  return changes;
}

}  // namespace pgreshard

#include "operations/install/merge/conflict_resolution.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <span>

#include "copier/backfill/row_transfer.hpp"
#include "core/ownership/references.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/failpoint.hpp"
#include "operations/install/merge/row_versions.hpp"

namespace pgreshard {
namespace {

constexpr std::size_t kMergeBatchRows = 1000;

struct DecidedConflict {
  std::string id;
  Key shard_version;
  std::optional<Key> home_version;  // as the operator saw it
};
using DecidedConflicts = std::vector<DecidedConflict>;

Keys get_shard_versions(std::span<const DecidedConflict> conflicts) {
  return conflicts | std::views::transform(&DecidedConflict::shard_version) |
         std::ranges::to<Keys>();
}

// Fails if the row `t` has the same values in a deferrable unique index as another row.
std::string build_duplicate_condition(const Table& table, const Index& index) {
  std::vector<std::string> tests{"(other.tableoid, other.ctid) <> (t.tableoid, t.ctid)"};
  for (const std::string& column : index.columns) {
    tests.push_back(table.column(column).equals(format_column_list({column}, "other"),
                                                format_column_list({column}, "t")));
  }
  return fmt::format("EXISTS (SELECT FROM {} other WHERE {})", table.relation(), all_of(tests));
}

// Writes one table's decided conflicts within a transaction on home.
class ConflictWriter {
 public:
  ConflictWriter(const ReferenceMerge& merge, const ClassifiedTable& table)
      : merge_(merge), table_(table) {}

  void write() {
    const DecidedConflicts decided = load_decided();
    for (const auto batch : decided | std::views::chunk(kMergeBatchRows)) {
      const DecidedConflicts current = remove_outdated(batch);
      if (!current.empty() && !try_to_write(current)) {
        for (const DecidedConflict& conflict : current) {
          try_to_write({&conflict, 1});
        }
      }
    }
  }

  // PostgreSQL checks these constraints with triggers, which are off. Returns false if one fails.
  bool check_deferred_constraints() {
    bool is_valid = true;
    for (const auto batch : written_ | std::views::chunk(kMergeBatchRows)) {
      for (const ForeignKey& key : table_.foreign_keys) {
        if (const Table* target = merge_.sharding_schema.find(key.target);
            target != nullptr && key.enforced) {
          lock_targets(batch, key, *target);
          is_valid &=
              reject_where(batch, is_dangling(key, *target, "t"),
                           fmt::format("{} lacks the row that its foreign key {} references",
                                       target->name.display(), format_display_name(key.name)));
        }
      }
      for (const Index& index : table_.indexes) {
        if (index.unique && index.deferrable) {
          is_valid &=
              reject_where(batch, build_duplicate_condition(table_, index),
                           "it violates unique constraint " + format_display_name(index.name));
        }
      }
    }
    return is_valid;
  }

  void record_transaction(const std::string& xid) const {
    merge_.shard.query("UPDATE pgreshard.reference_conflicts SET home_xid = $1 WHERE id = ANY ($2)",
                       {xid, format_array(written_ | std::views::transform(&DecidedConflict::id) |
                                          std::ranges::to<std::vector>())});
  }

 private:
  [[nodiscard]] DecidedConflicts load_decided() const {
    const std::vector<std::string> columns = table_.stored_columns();
    std::string values;
    for (const char* version : {"shard_row", "home_row"}) {
      for (const std::string& column : columns) {
        values += fmt::format(", {} ->> {}", version, quote_literal(column));
      }
    }
    DecidedConflicts decided;
    for (const Row row : merge_.shard.query(
             fmt::format("SELECT id, home_row IS NOT NULL{} FROM pgreshard.reference_conflicts "
                         "WHERE table_name = $1 AND keep = 'shard' AND NOT is_resolved AND error "
                         "IS NULL ORDER BY id",
                         values),
             {table_.name.quoted()})) {
      const Key all = row.values();
      const auto middle = all.end() - std::ssize(columns);
      decided.push_back({row.text(0), Key(all.begin() + 2, middle),
                         row.boolean(1) ? std::optional(Key(middle, all.end())) : std::nullopt});
    }
    return decided;
  }

  // Locks home's rows, and returns the conflicts that still need a write.
  [[nodiscard]] DecidedConflicts remove_outdated(std::span<const DecidedConflict> conflicts) const {
    const std::vector<std::optional<Key>> versions =
        read_home_versions(merge_, table_, get_shard_versions(conflicts), "FOR NO KEY UPDATE");
    DecidedConflicts current;
    for (const auto& [conflict, version] : std::views::zip(conflicts, versions)) {
      if (version == conflict.shard_version) {
        merge_.shard.query(
            "UPDATE pgreshard.reference_conflicts SET is_resolved = true WHERE id = $1",
            {conflict.id});
      } else if (version == conflict.home_version) {
        current.push_back(conflict);
      } else {
        merge_.shard.query(
            fmt::format(
                "UPDATE pgreshard.reference_conflicts SET keep = NULL, home_row = {} WHERE id = $1",
                version ? fmt::format("(SELECT {} FROM {})", build_version_json(table_, 0),
                                      build_values_relation({*version}, version->size()))
                        : "NULL"),
            {conflict.id});
      }
    }
    return current;
  }

  [[nodiscard]] std::string build_update(const Keys& rows) const {
    const std::vector<std::string> columns = table_.stored_columns();
    std::vector<std::string> assignments;
    std::vector<std::string> same_key;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const Column& column = table_.column(columns[i]);
      const std::string value = build_value_expression(i, column);
      if (std::ranges::contains(table_.key, column.name)) {
        same_key.push_back(column.equals(format_column_list({column.name}, "t"), value));
      } else if (!column.identity_always) {
        assignments.push_back(fmt::format("{} = {}", quote_name(column.name), value));
      }
    }
    return rows.empty() || assignments.empty()
               ? ""
               : fmt::format("UPDATE {} t SET {} FROM {} WHERE {}", table_.relation(),
                             join_with_commas(assignments),
                             build_values_relation(rows, columns.size()), all_of(same_key));
  }

  // Records the error if a single conflict fails.
  bool try_to_write(std::span<const DecidedConflict> conflicts) {
    Keys updated;
    Keys inserted;
    for (const DecidedConflict& conflict : conflicts) {
      (conflict.home_version ? updated : inserted).push_back(conflict.shard_version);
    }
    try {
      merge_.home.run(fmt::format("SAVEPOINT batch; {}; {}; RELEASE batch", build_update(updated),
                                  build_insert_sql(table_, inserted)));
      written_.append_range(conflicts);
      return true;
    } catch (const SqlError& error) {
      if (!error.is(sqlstate::kIntegrityViolation) && !error.is(sqlstate::kDataException)) {
        throw;
      }
      merge_.home.run("ROLLBACK TO batch; RELEASE batch");
      if (conflicts.size() == 1) {
        record_error(conflicts.front(), error.what());
      }
      return false;
    }
  }

  void record_error(const DecidedConflict& conflict, const std::string& error) const {
    merge_.shard.query("UPDATE pgreshard.reference_conflicts SET error = $1 WHERE id = $2",
                       {error, conflict.id});
  }

  [[nodiscard]] Keys get_identities(std::span<const DecidedConflict> conflicts) const {
    return project_versions(table_, get_shard_versions(conflicts), get_identity_columns(table_));
  }

  void lock_targets(std::span<const DecidedConflict> conflicts, const ForeignKey& key,
                    const Table& target) const {
    merge_.home.run(fmt::format(
        "SELECT FROM {} t, {} target WHERE {} AND {} FOR KEY SHARE OF target", table_.relation(),
        target.relation(), build_identity_condition(table_, get_identities(conflicts), "t"),
        build_foreign_key_join(key, target, "t", "target")));
  }

  // Returns whether none of the written rows meets `condition`.
  [[nodiscard]] bool reject_where(std::span<const DecidedConflict> conflicts,
                                  const std::string& condition, const std::string& error) const {
    const auto has_match = [&](std::span<const DecidedConflict> some) {
      return !merge_.home
                  .run(build_select_sql(
                      table_, {},
                      all_of({build_identity_condition(table_, get_identities(some), "t"),
                              condition})))
                  .empty();
    };
    if (!has_match(conflicts)) {
      return true;
    }
    for (const DecidedConflict& conflict : conflicts) {
      if (has_match({&conflict, 1})) {
        record_error(conflict, error);
      }
    }
    return false;
  }

  const ReferenceMerge& merge_;
  const ClassifiedTable& table_;
  DecidedConflicts written_;
};

// A row that a killed run has written must not be written again, because home may have changed or
// deleted it since. That run's transaction has ended: its session held the lock of install.
void resolve_committed_writes(const ReferenceMerge& merge) {
  for (const Row row :
       merge.shard.run("SELECT DISTINCT home_xid FROM pgreshard.reference_conflicts WHERE home_xid "
                       "IS NOT NULL AND NOT is_resolved")) {
    const Rows is_committed = merge.home.query(
        "SELECT CASE WHEN $1::xid8 < pg_current_xact_id() THEN pg_xact_status($1::xid8) = "
        "'committed' END",
        {row.text(0)});
    merge.shard.query(
        "UPDATE pgreshard.reference_conflicts SET is_resolved = $2, home_xid = CASE WHEN $2 THEN "
        "home_xid END WHERE home_xid = $1::xid8",
        {row.text(0), is_committed.front().boolean(0) ? "true" : "false"});
  }
}

// Returns false, with home unchanged, if it has recorded an error that needs a new transaction.
bool try_to_commit(const ReferenceMerge& merge, const std::vector<const ClassifiedTable*>& tables) {
  Transaction transaction(merge.home, "BEGIN; SET LOCAL session_replication_role = replica");
  std::vector<ConflictWriter> writers;
  writers.reserve(tables.size());
  for (const ClassifiedTable* table : tables) {
    writers.emplace_back(merge, *table).write();
  }
  if (!std::ranges::all_of(writers, &ConflictWriter::check_deferred_constraints)) {
    return false;
  }
  const std::string xid = merge.home.run("SELECT pg_current_xact_id()").front().text(0);
  for (const ConflictWriter& writer : writers) {
    writer.record_transaction(xid);
  }
  hit_failpoint("merge-written");
  transaction.commit();
  hit_failpoint("merge-committed");
  return true;
}

}  // namespace

void resolve_conflicts(const ReferenceMerge& merge,
                       const std::vector<const ClassifiedTable*>& tables) {
  resolve_committed_writes(merge);
  // To keep a row's absence on home is to delete it, so the next synchronization runs its actions.
  merge.shard.run(
      "INSERT INTO pgreshard.referential_actions (row_set, table_name, old_values, is_pending) "
      "SELECT 'reference', table_name, shard_row, true FROM pgreshard.reference_conflicts "
      "WHERE NOT is_resolved AND keep = 'home' AND home_row IS NULL;"
      "UPDATE pgreshard.reference_conflicts SET error = NULL, is_resolved = keep IS NOT DISTINCT "
      "FROM 'home' "
      "WHERE NOT is_resolved AND (keep = 'home' OR error IS NOT NULL)");
  // Each failed attempt excludes at least one more entry.
  while (!try_to_commit(merge, tables)) {
  }
  resolve_committed_writes(merge);
}

}  // namespace pgreshard

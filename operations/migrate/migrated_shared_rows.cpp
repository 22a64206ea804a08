#include "operations/migrate/migrated_shared_rows.hpp"

#include <mutex>
#include <nlohmann/json.hpp>

#include "copier/shared/shared_copy_state.hpp"
#include "core/directory/routes/routes.hpp"
#include "core/ownership/fence_state.hpp"
#include "core/ownership/schema_reader.hpp"
#include "core/util/system/interrupt.hpp"
#include "core/util/system/parallel.hpp"
#include "mover/shared/shared_rows.hpp"
#include "operations/reference/shared_tables.hpp"
#include "operations/sql/advance_sequences.hpp"
#include "operations/sql/sequence_positions.hpp"

namespace pgreshard {
namespace {

using SequencePositions = std::map<std::string, std::int64_t>;

void merge_sequence_positions(Session& shard, SequencePositions& highest) {
  for (const Row row : shard.run(std::string(sql::sequence_positions))) {
    highest[row.text(0)] = std::max(highest[row.text(0)], row.integer(1));
  }
}

void advance_sequences(Session& target, const SequencePositions& highest, bool is_mirror) {
  target.query(std::string(sql::advance_sequences),
               {nlohmann::json(highest).dump(), is_mirror ? "true" : "false"});
}

}  // namespace

void stop_shared_row_writers(const Endpoint& target) {
  Session session(target, {"pgreshard shared row stream"});
  for (const Row row :
       session.query("SELECT row_set FROM pgreshard.shared_row_copies UNION SELECT $1",
                     {std::string(kReferenceRowSetName)})) {
    while (!try_lock_shared_copy(session, row.text(0))) {
      terminate_shared_copy_writer(session, row.text(0));
      sleep_interruptibly(Duration(2));
    }
  }
}

void prepare_reference_inserts(const Endpoint& home, Session& shard) {
  Session source(home);
  const Rows inserted =
      source.run("SELECT coalesce(jsonb_agg(r), '[]') FROM pgreshard.migration_rows r");
  shard.query(
      "INSERT INTO pgreshard.migration_rows SELECT * FROM "
      "jsonb_populate_recordset(NULL::pgreshard.migration_rows, $1) ON CONFLICT DO NOTHING",
      {inserted.front().text(0)});
  SequencePositions highest;
  merge_sequence_positions(source, highest);
  advance_sequences(shard, highest, false);
}

void advance_mirror_sequences(const Config& config, Session& mirror) {
  SequencePositions highest;
  for (const ShardConfig& shard : config.shards) {
    Session session(shard);
    merge_sequence_positions(session, highest);
  }
  advance_sequences(mirror, highest, true);
}

void skip_merge_of_new_tables(Session& shard) {
  shard.run(
      "WITH skipped AS (DELETE FROM pgreshard.unmerged_tables WHERE to_regclass(table_name) NOT IN "
      "(SELECT relation FROM pgreshard.migration_tables) RETURNING table_name) "
      "DELETE FROM pgreshard.reference_conflicts WHERE table_name IN (TABLE skipped)");
}

Problems synchronize_all_shared_rows(const Config& config, std::size_t parallelism,
                                     bool may_have_new_tables) {
  Session home(config.default_home());
  if (!has_reference_rules(config) && read_splits(home).empty()) {
    return {};
  }
  const auto write_count = count_reference_writes(home);
  Directory directory(config);
  Problems problems;
  std::mutex mutex;
  for (const SharedRowSet& rows : list_shared_row_sets(read_sharding_schema(home, config))) {
    const std::optional<TenantId> base = rows.get_base();
    const ShardConfig& origin =
        base ? config.shard(find_routes(directory, {*base}).front().write) : config.default_home();
    for_each_item(config.shards.size(), parallelism, [&](std::size_t index, std::size_t) {
      const ShardConfig& shard = config.shards[index];
      if (shard.name == origin.name) {
        return;
      }
      Problems found = [&] {
        Session session(shard);
        return find_unmerged_table_problems(session);
      }();
      if (found.empty()) {
        found = synchronize_shared_rows(
            config, rows, origin, {shard},
            may_have_new_tables ? Synchronization::take_over : Synchronization::compare);
      }
      const std::scoped_lock lock(mutex);
      problems.append_range(found);
    });
  }
  if (write_count && problems.empty()) {
    record_synchronized_writes(home, *write_count);
  }
  return problems;
}

}  // namespace pgreshard

#include "mover/shared/shared_row_copy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "copier/apply/refetch.hpp"
#include "copier/backfill/row_transfer.hpp"
#include "copier/shared/action_runner.hpp"
#include "copier/shared/shared_row_writer.hpp"
#include "core/util/hash.hpp"
#include "core/util/rate_limiter.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/failpoint.hpp"
#include "mover/verification/verification.hpp"

namespace pgreshard {
namespace {

// A stream retries a row that is locked for longer. A single synchronization has no retry.
constexpr std::string_view kRowLockTimeout = "lock_timeout = '100ms'";
constexpr std::string_view kSingleRowLockTimeout = "lock_timeout = '10s'";

// Negative, so that it is no move's.
MoveId get_stale_keys_owner(const SharedRowSet& rows, std::string_view purpose) {
  return {
      -static_cast<std::int64_t>(compute_crc64(fmt::format("{} {}", purpose, rows.name)) >> 1U)};
}

}  // namespace

Duration get_action_retention(const Config& config) {
  return config.move.hold + std::chrono::hours(1);
}

std::string build_begin_shared_write_sql(const std::string& set_name) {
  return fmt::format(
      "BEGIN; SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock(hashtextextended({}, 0))",
      quote_literal("pgreshard shared write " + set_name));
}

std::string build_mark_shared_write_sql(const std::string& set_name, bool is_mirror) {
  return build_announce_write_sql(set_name) +
         (is_mirror ? "" : ", pgreshard.mark_own_transaction()");
}

SharedRowCopy::SharedRowCopy(const Config& config, const SharedRowSet& rows, Endpoint origin,
                             const SharedRowTarget& target)
    : config_(config),
      rows_(rows),
      origin_(std::move(origin)),
      target_(target),
      shard_(target.endpoint, {"pgreshard shared rows"}),
      stale_(shard_, get_stale_keys_owner(rows, "stale"), false),
      deleted_(shard_, get_stale_keys_owner(rows, "deleted"), false),
      value_writer_(shard_, rows.name),
      tables_to_compare_(std::from_range, rows.tables) {}

bool SharedRowCopy::try_lock() {
  if (!try_lock_shared_copy(shard_, rows_.name)) {
    return false;
  }
  shard_.run(fmt::format(
      "{}; SET idle_session_timeout = '20s'; SET idle_in_transaction_session_timeout = '1min'; "
      "SET synchronous_commit = off; SET plan_cache_mode = force_generic_plan; "
      "DELETE FROM pgreshard.stale_keys WHERE move = {}; SET {}",
      kWriterSetup, get_stale_keys_owner(rows_, "stale").value, kRowLockTimeout));
  conflicts_ = load_row_conflicts(shard_, rows_);
  return true;
}

bool SharedRowCopy::refresh_is_needed() {
  refresh_bucket_state("");
  return bucket_state_.holds_bucket;
}

void SharedRowCopy::refresh_bucket_state(std::string_view row_lock) {
  const std::optional<TenantId> base = rows_.get_base();
  if (!base) {
    return;
  }
  const Tenants buckets = subtract(expand_to_parts(rows_.get_schema().splits, {*base}), {*base});
  const Rows found = shard_.prepared(
      fmt::format(
          "SELECT EXISTS (SELECT FROM pgreshard.guards WHERE tenant = ANY ($2) AND has_copy), "
          "(SELECT xmin FROM pgreshard.guards WHERE tenant = $1 AND state = 'away' {})",
          row_lock),
      {base->text, format_array(to_strings(buckets))});
  if (BucketState state{found.front().boolean(0), found.front().optional(1)};
      state != bucket_state_) {
    bucket_state_ = std::move(state);
    tables_to_compare_.insert_range(rows_.tables);
  }
}

bool SharedRowCopy::try_apply_values(const SharedRowTransactions& transactions,
                                     const SharedCopyPosition& position) {
  const auto is_in_conflict = [&](const SharedRowChange& change) {
    return conflicts_.contains(change.table) && conflicts_.at(change.table).contains(change.key);
  };
  return !needs_comparison() && std::ranges::none_of(transactions, [&](const auto& transaction) {
    return transaction->needs_sync_point ||
           std::ranges::any_of(transaction->changes, is_in_conflict);
  }) && value_writer_.try_write(transactions, position);
}

void SharedRowCopy::add_stale_keys(const SharedRowTransactions& transactions) {
  std::map<const ClassifiedTable*, Keys> keys;
  for (const auto& transaction : transactions) {
    tables_to_compare_.insert_range(transaction->tables_to_compare);
    for (const SharedRowChange& change : transaction->changes) {
      keys[change.table].push_back(change.key);
    }
  }
  for (const auto& [table, of_table] : keys) {
    stale_.add(*table, of_table);
  }
}

void SharedRowCopy::compare(const std::string& snapshot,
                            const std::function<void()>& between_chunks) {
  std::vector<const ClassifiedTable*> tables;
  for (const ClassifiedTable* table : std::exchange(tables_to_compare_, {})) {
    if (table->role == TableRole::reference && !table->stored_columns().empty() &&
        shard_.run(build_select_sql(*table, {}, "true") + " LIMIT 1").empty()) {
      empty_tables_.insert(table);
    } else if (bucket_state_.holds_bucket && bucket_state_.base_guard_version) {
      tables.push_back(table);
    }
  }
  if (tables.empty()) {
    return;
  }
  SessionPool origin(origin_, 1, {"pgreshard shared rows"});
  SessionPool copy(target_.endpoint, 1, {"pgreshard shared rows"});
  RateLimiter rate_limiter(config_.throttle.max_rate);
  shard_.run("SET idle_session_timeout = '10min'");
  find_differences(
      config_, rows_.scope, tables, origin, copy, {},
      [&](const ClassifiedTable& table, const Keys& keys) { stale_.add(table, keys); },
      [&](std::int64_t bytes) {
        rate_limiter.consume(bytes);
        rate_limiter.wait();
        between_chunks();
      },
      snapshot);
  shard_.run("SET idle_session_timeout = '20s'");
}

void SharedRowCopy::begin_write() {
  std::vector<std::string> relations;
  relations.reserve(rows_.tables.size());
  for (const ClassifiedTable* table : rows_.tables) {
    relations.push_back(table->relation());
  }
  shard_.run(fmt::format("{}; LOCK TABLE {} IN ROW EXCLUSIVE MODE",
                         build_begin_shared_write_sql(rows_.name), join_with_commas(relations)));
  refresh_bucket_state("FOR SHARE");
}

bool SharedRowCopy::write(Session& origin, const std::optional<SharedCopyPosition>& position) {
  if (needs_comparison()) {
    shard_.run("COMMIT");  // keeps the stale keys that were stored
    return false;
  }
  // The origin prunes the actions that a copy has. Other commits may be lost: a comparison follows
  // a crash.
  shard_.run(fmt::format("SET LOCAL synchronous_commit = on; SET LOCAL {}",
                         position ? kRowLockTimeout : kSingleRowLockTimeout));
  write_rows(origin);
  stale_.clear();
  hit_failpoint("shared-rows-written");
  shard_.run(
      (position ? build_upsert_position_sql(rows_.name, format_position_values(*position)) : "") +
      "; COMMIT");
  conflicts_ = load_row_conflicts(shard_, rows_);
  return true;
}

void SharedRowCopy::write_rows(Session& origin) {
  const bool runs_actions = !target_.is_mirror && bucket_state_.holds_bucket;
  const bool writes_rows = bucket_state_.holds_bucket && bucket_state_.base_guard_version;
  if (runs_actions) {
    receive_new_actions(origin);
  }
  // The results of actions are ordinary writes, which moves and the mirror must replay.
  shard_.run(build_mark_shared_write_sql(rows_.name, target_.is_mirror) +
             (runs_actions
                  ? " WHERE NOT EXISTS (SELECT FROM pgreshard.referential_actions WHERE is_pending "
                    "AND row_set = " +
                        quote_literal(rows_.name) + ")"
                  : ""));
  for (const auto& [table, by_key] : conflicts_) {
    stale_.add(*table, {std::from_range, by_key | std::views::keys});
  }
  for (const ClassifiedTable* table : rows_.tables) {
    for (const OwnerPath& path : table->paths) {
      mark_owned_rows(rows_.scope, origin, shard_, stale_, *table, path);
    }
  }
  RowConflicts conflicts;
  ActionRunner actions{rows_, origin, shard_, stale_, conflicts, writes_rows};
  if (runs_actions) {
    actions.run();
  }
  if (writes_rows) {
    for (const ClassifiedTable* table : std::exchange(empty_tables_, {})) {
      copy_rows(origin, shard_, *table, "true");
    }
    SharedRowWriter{rows_, origin, shard_, stale_, deleted_, conflicts, !target_.is_mirror}.run();
  }
  std::erase_if(conflicts, [](const auto& of_table) { return of_table.second.empty(); });
  store_row_conflicts(shard_, rows_, conflicts_, conflicts);
  if (runs_actions) {
    actions.mark_done();
  }
}

void SharedRowCopy::receive_new_actions(Session& origin) {
  receive_actions(origin, shard_, rows_, actions_snapshot_);
  actions_snapshot_ = origin.run("SELECT pg_current_snapshot()").front().text(0);
  if (Clock::now() >= next_pruning_) {
    next_pruning_ = Clock::now() + std::chrono::hours(1);
    prune_received_actions(origin, shard_, rows_, get_action_retention(config_));
  }
}

}  // namespace pgreshard

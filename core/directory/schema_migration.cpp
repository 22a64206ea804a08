#include "core/directory/schema_migration.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <condition_variable>
#include <nlohmann/json.hpp>

#include "core/directory/sql/revoke_older_leases.hpp"
#include "core/directory/store.hpp"
#include "core/util/system/interrupt.hpp"

namespace pgreshard {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(SchemaMigrationState, run_epoch, command_hash,
                                                input_hash, completed_targets, deferred_targets,
                                                is_prepared, has_changes, alters_fenced_columns,
                                                mirror_write_counts, idempotent_commands)

namespace {

constexpr std::string_view kMigrationLockKey = "hashtextextended('pgreshard migrate', 0)";
// The server notices a killed client only after a moment.
constexpr Duration kMigrationLockTimeout{2000};
constexpr Duration kMigrationPollInterval{50};

void send_lock_heartbeats(const std::stop_token& stop, Directory& directory) {
  const Uninterruptible keep_lock;
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any timer;
  while (
      !timer.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); })) {
    try {
      directory.store().query("SELECT");
    } catch (const OperationError& error) {
      spdlog::debug("cannot keep the lock of `migrate`: {}", error.what());
    }
  }
}

Problem describe_unfinished_migration(Directory& directory) {
  const std::set<std::string> completed = load_schema_migration(directory).completed_targets;
  return {"migrate.unfinished", "the schema migration",
          fmt::format("failed or was interrupted, so moves are suspended; it is done on {}",
                      completed.empty() ? "no shard" : fmt::to_string(fmt::join(completed, ", "))),
          "run `pgreshard migrate` again"};
}

}  // namespace

SchemaMigrationState load_schema_migration(Directory& directory) {
  return nlohmann::json::parse(
      directory.store().query("SELECT state FROM pgreshard.schema_migration")[0][0].c_str());
}

void store_schema_migration(Directory& directory, const SchemaMigrationState& state) {
  const pqxx::result stored = directory.store().query(
      "UPDATE pgreshard.schema_migration SET state = $1 "
      "WHERE coalesce((state ->> 'run_epoch')::bigint, 0) <= $2 RETURNING 1",
      nlohmann::json(state).dump(), state.run_epoch);
  if (stored.empty()) {
    throw RetryableError("migrate.running", "another `pgreshard migrate` has taken over");
  }
}

SchemaMigrationLock::SchemaMigrationLock(const Config& config) : directory_(config) {
  Store& store = directory_.store();
  store.add_session_state("SET idle_session_timeout = '15s';");
  const std::string try_lock = fmt::format("SELECT pg_try_advisory_lock({});", kMigrationLockKey);
  for (const Deadline deadline = Clock::now() + kMigrationLockTimeout;
       !store.query(try_lock)[0][0].as<bool>(); sleep_interruptibly(kMigrationPollInterval)) {
    if (Clock::now() > deadline) {
      throw RetryableError("migrate.running", "another `pgreshard migrate` is running");
    }
  }
  store.add_session_state(try_lock);
  heartbeat_ = std::jthread(send_lock_heartbeats, std::ref(directory_));
}

bool is_schema_migration_running(Directory& directory) {
  return !directory.store()
              .query(fmt::format("SELECT pg_try_advisory_xact_lock_shared({})",
                                 kMigrationLockKey))[0][0]
              .as<bool>();
}

void suspend_moves(Directory& directory) {
  Store& store = directory.store();
  // With this table lock, each lease either has a lower epoch or has seen the suspension.
  store.run(
      "DO $$ BEGIN LOCK pgreshard.moves IN SHARE MODE; UPDATE pgreshard.schema_migration "
      "SET epoch = nextval('pgreshard.epochs') WHERE epoch IS NULL; END $$");
  for (std::string reported;; sleep_interruptibly(kMigrationPollInterval)) {
    const pqxx::result remaining = store.query(sql::revoke_older_leases);
    if (remaining.empty()) {
      return;
    }
    if (const std::string move = remaining[0][0].c_str(); std::exchange(reported, move) != move) {
      spdlog::info("waiting for move {} ({}) to stop", move, remaining[0][1].c_str());
    }
  }
}

void resume_moves(Directory& directory) {
  directory.store().query("UPDATE pgreshard.schema_migration SET epoch = NULL");
}

bool are_moves_suspended(Directory& directory) {
  return directory.store()
      .query("SELECT epoch IS NOT NULL FROM pgreshard.schema_migration")[0][0]
      .as<bool>();
}

void throw_migration_pending(Directory& directory) {
  const Problems problems = find_unfinished_migration(directory);
  if (problems.empty()) {
    throw RetryableError("migrate.running", "`pgreshard migrate` is changing the schema");
  }
  const Problem& problem = problems.front();
  throw PermanentError(problem.code, problem.object + " " + problem.cause, problem.remedy);
}

Problems find_unfinished_migration(Directory& directory) {
  // A run that ends normally resumes the moves before it releases its lock.
  if (!are_moves_suspended(directory) || is_schema_migration_running(directory) ||
      !are_moves_suspended(directory)) {
    return {};
  }
  return {describe_unfinished_migration(directory)};
}

}  // namespace pgreshard

#include "operations/migrate/target_runner.hpp"

#include <spdlog/spdlog.h>

#include "core/util/sql_text.hpp"
#include "core/util/system/failpoint.hpp"
#include "core/util/system/interrupt.hpp"
#include "cutover/fence/column_independent_fences.hpp"
#include "cutover/fence/migration_grant.hpp"
#include "mover/lease/retries.hpp"
#include "mover/monitors/publication_monitor.hpp"
#include "mover/shared/shared_rows.hpp"
#include "operations/install/steps.hpp"
#include "operations/migrate/migrated_copies.hpp"
#include "operations/migrate/migrated_shared_rows.hpp"
#include "operations/sql/ledger_tables.hpp"

namespace pgreshard {
namespace {

// Changes whenever a row of a `seed` table, such as schema_migrations, is written.
std::string read_ledger_version(Session& shard, const TenancyConfig& tenancy) {
  std::vector<std::string> schemas;
  std::vector<std::string> names;
  for (const TableRule& rule : tenancy.tables) {
    if (rule.role == TableRole::seed) {
      schemas.push_back(rule.table.name.schema);
      names.push_back(rule.table.name.name);
    }
  }
  std::string query = "SELECT ''";
  for (const Row row :
       shard.query(std::string(sql::ledger_tables), {format_array(schemas), format_array(names)})) {
    query += fmt::format(" || (SELECT concat(sum(hashtext(concat(xmin, ctid))), ' ') FROM {})",
                         row.view(0));
  }
  return shard.run(query).front().text(0);
}

}  // namespace

TargetRunner::TargetRunner(const Config& config, Directory& directory,
                           const MigrateRequest& request, std::optional<Endpoint> mirror)
    : config_(config),
      directory_(directory),
      command_(request.command),
      command_kind_(classify_command(command_)),
      environment_(read_inherited_environment(config, request.kept_variables)),
      mirror_(std::move(mirror)) {}

MigrationProgress TargetRunner::get_state() {
  const std::scoped_lock lock(mutex_);
  return state_;
}

void TargetRunner::update_state(const std::function<void(MigrationProgress&)>& change) {
  const std::scoped_lock lock(mutex_);
  change(state_);
  // A lost update would run the command twice.
  const Uninterruptible finish;
  retry_on_transient_error(
      [&] { store_migration_with_targets(directory_, state_, state_.started_targets); });
}

void TargetRunner::require_latest_run() {
  update_state([](const MigrationProgress&) {});
}

std::string TargetRunner::run_on_shard(const ShardConfig& shard) {
  require_latest_run();
  Session session(shard, {"pgreshard migrate"});
  const std::string ledger_version = read_ledger_version(session, config_.tenancy);
  CommandResult result;
  for (bool is_repeated = true; is_repeated;) {
    const bool had_independent_fences = get_state().alters_fenced_columns;
    result = run_with_token(shard, session);
    is_repeated = !result.failure.empty() &&
                  remove_own_obstacle(session, result, had_independent_fences) &&
                  command_kind_ != CommandKind::psql_non_atomic;
  }
  revoke_migration_tokens(session);
  if (read_ledger_version(session, config_.tenancy) != ledger_version) {
    update_state([](MigrationProgress& state) {
      state.has_changes = true;
      state.idempotent_commands.insert(state.ledger_key);
    });
  }
  return result.failure;
}

std::string TargetRunner::run_on_mirror(const Endpoint& mirror) {
  require_latest_run();
  Session session(mirror, {"pgreshard migrate"});
  advance_mirror_sequences(config_, session);
  if (get_state().mirror_write_counts.empty()) {
    const std::string counts = read_mirror_write_counts(session);
    update_state([&](MigrationProgress& state) { state.mirror_write_counts = counts; });
  }
  return run_command(mirror, kMirrorTargetName, session, "", [] {}).failure;
}

// Records the start, the transaction and the end, for a later run to decide whether to repeat it.
CommandResult TargetRunner::run_command(const Endpoint& target, const std::string& shown_name,
                                        Session& session, const std::string& token,
                                        const std::function<void()>& poll) {
  const Environment environment =
      build_migration_environment(environment_, target, shown_name, token);
  const auto record_start = [&](const std::string& transaction_id) {
    update_state(
        [&](MigrationProgress& state) { state.started_targets[target.name] = transaction_id; });
  };
  record_start("");
  std::set<std::string> transaction_ids;
  CommandResult result = run_migration_command(command_, environment, shown_name + ": ", [&] {
    poll();
    const std::string id =
        command_kind_ == CommandKind::psql_atomic ? find_command_transaction(session) : "";
    if (!id.empty() && transaction_ids.insert(id).second) {
      record_start(transaction_ids.size() == 1 ? id : "");
    }
  });
  hit_failpoint("migrate-command-exited");
  if (result.failure.empty()) {
    record_completion(target.name);
  } else if (!result.was_killed) {
    update_state([&](MigrationProgress& state) { state.started_targets.erase(target.name); });
  }
  return result;
}

CommandResult TargetRunner::run_with_token(const ShardConfig& shard, Session& session) {
  if (get_state().alters_fenced_columns) {
    Steps(false).apply(session, plan_column_independent_fences(session));
    hit_failpoint("migrate-fence-replaced");
  }
  if (shard.name != config_.default_home().name && has_reference_rules(config_)) {
    prepare_reference_inserts(config_.default_home(), session);
  }
  const std::string token = grant_migration_token(session);
  return run_command(shard, shard.name, session, token, [&] {
    // This query also keeps the session, and so the token, from timing out.
    if (is_shared_row_write_waiting(session)) {
      defer_pending_targets(shard.name);
      allow_shared_row_writes(session);
    }
  });
}

// Returns whether one of our objects may have caused `result`, and will not on another run.
bool TargetRunner::remove_own_obstacle(Session& shard, const CommandResult& result,
                                       bool had_independent_fences) {
  if (result.has_column_dependency_error && !had_independent_fences) {
    spdlog::info(
        "{}: the fence may depend on a column that the migration alters, so it is replaced for the "
        "next attempt [migrate.fenced-column]",
        shard.name());
    update_state([](MigrationProgress& state) { state.alters_fenced_columns = true; });
    return true;
  }
  if (result.has_replica_identity_error) {
    const std::scoped_lock lock(mutex_);
    if (unpublished_shards_.insert(shard.name()).second) {
      spdlog::info(
          "{}: the migration writes a table that has no key, so updates are no longer published "
          "there, and the copies will be compared and repaired [migrate.replica-identity]",
          shard.name());
      suspend_all_publications(shard, directory_.installation());
      return true;
    }
  }
  return false;
}

void TargetRunner::defer_pending_targets(const std::string& origin) {
  std::vector<Endpoint> targets(config_.shards.begin(), config_.shards.end());
  if (mirror_) {
    targets.push_back(*mirror_);
  }
  update_state([&](MigrationProgress& state) {
    std::erase_if(targets, [&](const Endpoint& target) {
      return target.name == origin || state.completed_targets.contains(target.name);
    });
    state.deferred_targets.insert_range(targets | std::views::transform(&Endpoint::name));
  });
  for (const Endpoint& target : targets) {
    try {
      stop_shared_row_writers(target);
    } catch (const Unreachable& error) {
      spdlog::debug("no stream writes to a target that is down: {}", error.what());
    }
  }
}

void TargetRunner::record_completion(const std::string& target) {
  update_state([&](MigrationProgress& state) {
    state.completed_targets.insert(target);
    state.started_targets.erase(target);
    state.deferred_targets.erase(target);
    state.has_changes = true;
  });
  spdlog::info("{} is done", target);
}

}  // namespace pgreshard

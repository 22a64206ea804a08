#include "operations/migrate/migration_progress.hpp"

#include <fmt/format.h>

#include "core/util/hash.hpp"
#include "core/util/system/interrupt.hpp"
#include "cutover/fence/column_independent_fences.hpp"
#include "operations/migrate/command_analysis.hpp"
#include "operations/migrate/migration_command.hpp"

namespace pgreshard {
namespace {

constexpr const char* kCommandSessions =
    "pg_stat_activity WHERE datname = current_database() AND application_name = $1 "
    "AND backend_type IS DISTINCT FROM 'parallel worker'";

std::string hash_migration_text(const std::string& text) {
  return fmt::format("{:016x}", compute_crc64(text));
}

// "committed", "aborted", or empty if it is unknown.
std::string read_transaction_status(const Endpoint& target, const std::string& transaction_id) {
  Session session(target, {"pgreshard migrate"});
  if (!wait_for_command_sessions(session)) {
    throw RetryableError(
        "migrate.running",
        fmt::format("the command of an earlier `migrate` still has a session on {}, with "
                    "application_name '{}'",
                    target.name, kCommandApplicationName));
  }
  if (transaction_id.empty()) {
    return "";
  }
  // After a failover, the ID may not be assigned yet.
  return session
      .query(
          "SELECT coalesce(CASE WHEN $1::xid8 < pg_current_xact_id() "
          "THEN pg_xact_status($1::xid8) END, '')",
          {transaction_id})
      .front()
      .text(0);
}

// Compares `request` with an earlier run of the same arguments.
class ResumptionPlanner {
 public:
  ResumptionPlanner(const MigrateRequest& request, MigrationProgress& progress, CommandKind kind,
                    bool has_ledger, bool has_changed_inputs)
      : request_(request),
        progress_(progress),
        kind_(kind),
        has_ledger_(has_ledger),
        has_changed_inputs_(has_changed_inputs) {}

  void plan_targets(const std::map<std::string, Endpoint>& targets) {
    for (const auto& [name, target] : targets) {
      if (request_.done_targets.contains(name) ||
          (!request_.rerun_targets.contains(name) && is_target_done(name, target))) {
        progress_.completed_targets.insert(target.name);
        progress_.deferred_targets.erase(target.name);
        progress_.has_changes = true;
      } else {
        progress_.completed_targets.erase(target.name);
      }
    }
    if (!problems_.empty()) {
      throw PreconditionError(problems_);
    }
  }

 private:
  bool is_target_done(const std::string& name, const Endpoint& target) {
    // A command with a ledger runs again, because it may have newer migrations by now.
    if (progress_.idempotent_commands.contains(progress_.ledger_key) ||
        (has_ledger_ && has_changed_inputs_)) {
      return false;
    }
    const bool is_done =
        progress_.completed_targets.contains(target.name) || has_committed(name, target);
    if (is_done && has_changed_inputs_) {
      add_problem("migrate.input-changed", name,
                  "the unfinished migration has run there, but a file that the command names has "
                  "changed since");
    }
    return is_done;
  }

  bool has_committed(const std::string& name, const Endpoint& target) {
    const auto started = progress_.started_targets.find(target.name);
    if (started == progress_.started_targets.end() || kind_ == CommandKind::tool) {
      return false;
    }
    const std::string status = read_transaction_status(target, started->second);
    if (status != "committed" && status != "aborted" && !has_ledger_) {
      add_problem("migrate.outcome-unknown", name,
                  "psql was interrupted there, and may have committed some or all of its changes");
    }
    return status == "committed";
  }

  void add_problem(const std::string& code, const std::string& name, const std::string& cause) {
    problems_.push_back({code, name, cause,
                         fmt::format("inspect its data, and add `--assume-done '{0}'` to skip it, "
                                     "or `--rerun '{0}'` to run the command there",
                                     name)});
  }

  const MigrateRequest& request_;
  MigrationProgress& progress_;
  CommandKind kind_;
  bool has_ledger_;
  bool has_changed_inputs_;
  Problems problems_;
};

void require_known_targets(const MigrateRequest& request,
                           const std::map<std::string, Endpoint>& targets) {
  for (const auto* names : {&request.done_targets, &request.rerun_targets}) {
    for (const std::string& name : *names) {
      if (!targets.contains(name)) {
        throw UsageError(fmt::format("--assume-done or --rerun names {}, which is no shard", name));
      }
      if (request.done_targets.contains(name) && request.rerun_targets.contains(name)) {
        throw UsageError(fmt::format("both --assume-done and --rerun name {}", name));
      }
    }
  }
}

}  // namespace

MigrationProgress plan_migration_progress(const Config& config, Directory& directory,
                                          const MigrateRequest& request,
                                          const std::map<std::string, Endpoint>& targets) {
  require_known_targets(request, targets);
  MigrationProgress progress{load_schema_migration(directory), load_started_targets(directory), ""};
  const std::string arguments = fmt::to_string(fmt::join(request.command, "\n"));
  const std::string inputs = read_command_inputs(request.command);
  const std::string text = arguments + "\n" + inputs;
  const CommandKind kind = classify_command(request.command);
  const bool is_same_command = progress.command_hash == hash_migration_text(arguments);
  const bool has_changed_inputs = progress.input_hash != hash_migration_text(inputs);
  progress.command_hash = hash_migration_text(arguments);
  progress.input_hash = hash_migration_text(inputs);
  // The next script under the same file name may have no ledger.
  progress.ledger_key = hash_migration_text(kind == CommandKind::tool ? arguments : text);
  if (!is_same_command) {
    progress.completed_targets.clear();
    progress.started_targets.clear();
  }
  const bool has_ledger =
      kind == CommandKind::psql_atomic && inserts_into_ledger(text, config.tenancy);
  ResumptionPlanner(request, progress, kind, has_ledger, has_changed_inputs).plan_targets(targets);
  progress.started_targets.clear();
  if (!are_moves_suspended(directory)) {
    progress.is_prepared = progress.has_changes = false;
    progress.alters_fenced_columns &= is_same_command;
  }
  Session home(config.default_home());
  progress.alters_fenced_columns = progress.alters_fenced_columns ||
                                   request.alters_fenced_columns ||
                                   may_alter_columns(text, list_fenced_columns(home));
  return progress;
}

std::string find_command_transaction(Session& target) {
  // backend_xid has the low 32 bits of an ID that is within 2^31 of `recent`.
  const Rows rows = target.prepared(
      fmt::format("SELECT recent + (backend_xid::text::bigint - recent)::bit(32)::int FROM (SELECT "
                  "pg_snapshot_xmax(pg_current_snapshot())::text::bigint) snapshot(recent), {} "
                  "AND backend_xid IS NOT NULL",
                  kCommandSessions),
      {kCommandApplicationName});
  return rows.size() == 1 ? rows.front().text(0) : "";
}

bool wait_for_command_sessions(Session& target) {
  constexpr Duration kSessionExitTimeout{5000};
  constexpr Duration kSessionPollInterval{10};
  const std::string query = fmt::format("SELECT FROM {}", kCommandSessions);
  for (const Deadline deadline = Clock::now() + kSessionExitTimeout; Clock::now() < deadline;
       sleep_interruptibly(kSessionPollInterval)) {
    if (target.query(query, {kCommandApplicationName}).empty()) {
      return true;
    }
  }
  return false;
}

}  // namespace pgreshard

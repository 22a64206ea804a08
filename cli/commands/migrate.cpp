#include "operations/migrate/migrate.hpp"

#include <nlohmann/json.hpp>
#include <ranges>

#include "cli/command.hpp"
#include "cli/output/output.hpp"

namespace pgreshard {
namespace {

std::set<std::string> split_name_list(const std::string& names) {
  std::set<std::string> result;
  for (const auto name : names | std::views::split(',')) {
    result.emplace(name.begin(), name.end());
  }
  return result;
}

const char* get_target_status_name(TargetStatus status) {
  switch (status) {
    case TargetStatus::pending:
      return "pending";
    case TargetStatus::done:
      return "done";
    case TargetStatus::done_earlier:
      return "done-earlier";
    case TargetStatus::failed:
      return "failed";
  }
  std::unreachable();
}

void print_migration_plan(const Invocation& invocation, const MigrateReport& report) {
  Actions actions;
  for (const MigrationTarget& target : report.targets) {
    if (target.status == TargetStatus::pending) {
      actions.push_back({target.name, "run the command", "those that the command takes"});
    }
  }
  actions.push_back({"every shard", "fence the new tables and space their sequences",
                     "SHARE ROW EXCLUSIVE on those tables, for a moment"});
  print_dry_run(invocation, actions);
}

void print_migration_report(const Invocation& invocation, const MigrateReport& report) {
  nlohmann::json data{{"shards", nlohmann::json::array()},
                      {"actions", nlohmann::json::array()},
                      {"problems", serialize_problems(report.problems)}};
  std::vector<std::vector<std::string>> rows;
  for (const MigrationTarget& target : report.targets) {
    const char* status = get_target_status_name(target.status);
    data["shards"].push_back({{"shard", target.name}, {"status", status}});
    rows.push_back({target.name, status});
  }
  for (const Action& action : report.actions) {
    data["actions"].push_back({{"shard", action.shard}, {"action", action.what}});
    rows.push_back({action.shard, action.what});
  }
  invocation.print(data, format_table(rows) + format_problems(report.problems) +
                             (has_errors(report.problems) ? "Not finished." : "Migrated."));
}

class MigrateCommand : public ReplicatingCommand {
 public:
  [[nodiscard]] Help help() const override {
    return {"migrate",
            "Run the application's migration tool on every shard, and fence what it has added",
            "pgreshard migrate -- bin/rails db:migrate"};
  }

  std::vector<Option> options() override {
    return {
        {"COMMAND", "The tool and its arguments, after --", &request_.command, true},
        {"--jobs", "Run it on this many shards at once, after home", &request_.job_count},
        {"--alters-tenant-column",
         "The migration drops a tenant column or changes its type; usually this is detected",
         &request_.alters_fenced_columns},
        {"--assume-done", "Skip these shards, which have this migration; separate names by commas",
         &done_targets_},
        {"--rerun", "Run it on these shards even if an earlier run may have applied it",
         &rerun_targets_},
        {"--keep-env", "Pass these variables on even if they contain a password of pgreshard",
         &kept_variables_},
        make_dry_run_option(request_.dry_run)};
  }

  ExitCode run(const Invocation& invocation) override {
    if (request_.job_count < 1) {
      throw UsageError("--jobs must be at least 1");
    }
    request_.done_targets = split_name_list(done_targets_);
    request_.rerun_targets = split_name_list(rerun_targets_);
    request_.kept_variables = split_name_list(kept_variables_);
    const MigrateReport report = migrate_fleet(invocation.load_config(), request_);
    if (request_.dry_run) {
      print_migration_plan(invocation, report);
    } else {
      print_migration_report(invocation, report);
    }
    return has_errors(report.problems) ? ExitCode::problem_found : ExitCode::done;
  }

 private:
  MigrateRequest request_;
  std::string done_targets_;
  std::string rerun_targets_;
  std::string kept_variables_;
};

const RegisterCommand<MigrateCommand> kMigrate;

}  // namespace
}  // namespace pgreshard

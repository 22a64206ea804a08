#include "operations/sampling/sample_writes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/ownership/classification/classification.hpp"
#include "core/ownership/classification/ignored_tables.hpp"
#include "core/ownership/classification/split_schema.hpp"
#include "core/ownership/schema_reader.hpp"
#include "operations/sampling/sample_stream.hpp"
#include "planner/ddl_observers.hpp"

namespace pgreshard {
namespace {

constexpr std::string_view kSlotsExhausted = "53400";

// Empty if nothing prevents a sample. The other checks report each of these with its remedy.
std::string find_sampling_obstacle(Session& home, const Config& config) {
  const Rows settings = home.run(
      "SELECT CASE WHEN pg_is_in_recovery() THEN 'it is a standby' "
      "WHEN current_setting('wal_level') <> 'logical' THEN 'wal_level is not logical' "
      "WHEN current_setting('synchronous_standby_names') ~ '\\*' "
      "THEN 'synchronous_standby_names holds *, so commits could wait for the sample' END");
  if (!settings.front().is_null(0)) {
    return settings.front().text(0);
  }
  return has_errors(check_event_triggers(home, config.accept))
             ? "CREATE PUBLICATION would fire an event trigger that is not in accept.triggers"
             : "";
}

Problem make_unavailable_problem(const std::string& shard, std::string_view cause) {
  return {"sample.unavailable", shard, fmt::format("its writes cannot be sampled: {}", cause),
          "correct the other errors on this shard; the sample also needs five connections, one of "
          "them a walsender (max_wal_senders)"};
}

Problem describe_start_failure(const std::string& shard, const OperationError& error) {
  const auto* sql_error = dynamic_cast<const SqlError*>(&error);
  if (sql_error != nullptr && sql_error->is(kSlotsExhausted)) {
    return {"sample.no-free-slot", shard, "all of max_replication_slots are in use",
            "drop an unused slot, or raise max_replication_slots and restart the server"};
  }
  return make_unavailable_problem(shard, error.what());
}

Problem describe_early_end(const std::string& shard, const OperationError& error) {
  Problem problem = error.problems().front();
  if (const auto* sql_error = dynamic_cast<const SqlError*>(&error)) {
    // The message of a data exception, or of an application's function, can quote a row's value.
    const bool is_message_safe = sql_error->is("42") || sql_error->is("5");
    problem.cause = is_message_safe ? error.what() : "SQLSTATE " + sql_error->fields().state;
    problem.remedy =
        "if a migration ran, sample again; otherwise correct the other problems, including the "
        "warnings of path-indexes";
  }
  return {"sample.incomplete", shard, "the sample ended early: " + problem.cause, problem.remedy};
}

const ClassifiedTable* find_configured_tenant_table(const Catalog& catalog, const Config& config,
                                                    const ShardingSchema& sharding_schema) {
  const Table* table =
      config.tenancy.table ? resolve_table(catalog.tables, config.tenancy.table->name) : nullptr;
  return table == nullptr ? nullptr : sharding_schema.find(table->name);
}

std::vector<Tenants> canonicalize_together(Session& home, const Config& config,
                                           const ShardingSchema& sharding_schema) {
  std::vector<Tenants> groups;
  if (!sharding_schema.tenant_type.empty()) {
    for (const Tenants& group : config.placement.together) {
      groups.push_back(canonicalize_tenants(home, sharding_schema.tenant_type, to_strings(group)));
    }
  }
  return groups;
}

Problems find_new_tables(Session& home, const TenancyConfig& tenancy, const Catalog& previous) {
  Problems problems;
  for (const Table& table : read_managed_catalog(home, tenancy).tables) {
    if (!std::ranges::contains(previous.tables, table.oid, &Table::oid)) {
      problems.push_back({"sample.new-table", table.name.display(),
                          "was created during the sample, so its writes were not sampled",
                          "sample again", Problem::Severity::warning});
    }
  }
  return problems;
}

// Throws if the sample cannot start, or on a retryable error.
void run_sample(const Config& config, Duration duration,
                const std::function<void(double fraction)>& on_progress, SampleReport& report) {
  Session home(config.default_home(), {"pgreshard sample"});
  if (const std::string obstacle = find_sampling_obstacle(home, config); !obstacle.empty()) {
    report.limitations.push_back(make_unavailable_problem(report.shard, obstacle));
    return;
  }
  for (const SchemaChange& change : plan_orphaned_sample_cleanup(home)) {
    home.run(change.sql);
  }
  // The tables that have no valid rule are left out; `check` reports them.
  const Catalog catalog = read_managed_catalog(home, config.tenancy);
  const std::shared_ptr<const ShardingSchema> sharding_schema =
      apply_splits(classify(catalog, config.tenancy), read_splits(home)).sharding_schema;
  SampleAnalyzer analyzer(*sharding_schema,
                          find_configured_tenant_table(catalog, config, *sharding_schema),
                          canonicalize_together(home, config, *sharding_schema), report);
  SampleStream stream(config, home, sharding_schema, duration);
  report.limitations = find_insert_only_tables(*sharding_schema, home.server_version());
  const Deadline start = Clock::now();
  try {
    stream.run(analyzer, on_progress);
    report.duration = duration;
    report.limitations.append_range(find_new_tables(home, config.tenancy, catalog));
  } catch (const OperationError& error) {
    const auto* sql_error = dynamic_cast<const SqlError*>(&error);
    // A lookup that exceeds its statement_timeout would do so again.
    if (error.is_retryable() &&
        (sql_error == nullptr || !sql_error->is(sqlstate::kQueryCanceled))) {
      throw;
    }
    report.duration = std::min(std::chrono::floor<Duration>(Clock::now() - start), duration);
    report.limitations.push_back(describe_early_end(report.shard, error));
  }
}

}  // namespace

SampleReport sample_home_writes(const Config& config, Duration duration,
                                const std::function<void(double fraction)>& on_progress) {
  SampleReport report{.shard = config.default_home().name};
  try {
    run_sample(config, duration, on_progress, report);
  } catch (const OperationError& error) {
    // As for the other checks, a server that refuses a connection is one more problem.
    if (error.is_retryable() && dynamic_cast<const Unreachable*>(&error) == nullptr) {
      throw;
    }
    report.limitations.push_back(describe_start_failure(report.shard, error));
  }
  return report;
}

}  // namespace pgreshard

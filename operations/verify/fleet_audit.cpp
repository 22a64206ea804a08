#include "operations/verify/fleet_audit.hpp"

#include <fmt/format.h>

#include <set>

#include "core/ownership/classification/classification.hpp"
#include "core/ownership/classification/ignored_tables.hpp"
#include "core/ownership/schema_reader.hpp"
#include "core/util/system/interrupt.hpp"
#include "core/util/system/parallel.hpp"
#include "cutover/routers/routers.hpp"
#include "planner/preflight.hpp"
#include "verifier/audit.hpp"

namespace pgreshard {
namespace {

constexpr Duration kRecheckDelay{300};

struct Audit {
  std::string name;
  std::string subject;
  Problems (*run)(const AuditedFleet&);
  bool filters_by_tenant = false;
  // It reads several databases one after the other, so a finding may be transient.
  bool needs_recheck = false;
};

Problems audit_schemas(const AuditedFleet& fleet) {
  Problems problems = check_schemas(fleet.config);
  const TenancyConfig& tenancy = fleet.config.tenancy;
  for (const AuditedShard& shard : fleet.shards) {
    for (Problem& problem :
         classify(read_managed_catalog(*shard.session, tenancy), tenancy).problems) {
      problem.object += " on " + shard.session->name();
      problems.push_back(std::move(problem));
    }
  }
  return problems;
}

Problems audit_routers(const AuditedFleet& fleet) {
  return Routers(fleet.config, fleet.directory).audit();
}

// The cheap ones come first.
const std::vector<Audit> kAudits{
    {"routes", "the routes against each shard's guards", audit_routes, true, true},
    {"routers", "each configured router against the routes", audit_routers, false, true},
    {"fences", "the fence of every table", audit_fences},
    {"schemas", "each shard's schema against home's", audit_schemas, false, true},
    {"sequences", "the spacing and headroom of sequences", audit_sequences},
    {"slots", "replication slots", audit_slots, false, true},
    {"reference-tables", "reference tables against home's", audit_reference_tables},
    {"lent-rows", "the replicated parent rows of split tenants", audit_replicated_parent_rows,
     true},
    {"stray-rows", "rows against the shard that owns them", audit_stray_rows, true},
    {"foreign-keys", "foreign keys", audit_foreign_keys, true},
    {"unique-values", "unique values across shards", audit_unique_values, false, true},
};

Problems run_audit(const Audit& audit, const AuditedFleet& fleet) {
  Problems problems = audit.run(fleet);
  if (!audit.needs_recheck || !has_errors(problems)) {
    return problems;
  }
  std::set<std::string> suspects;
  for (const Problem& problem : problems) {
    suspects.insert(problem.object);
  }
  sleep_interruptibly(kRecheckDelay);
  problems = audit.run(fleet);
  std::erase_if(problems,
                [&](const Problem& problem) { return !suspects.contains(problem.object); });
  return problems;
}

AuditedShard open_for_audit(const Config& config, const Installation& installation,
                            const ShardConfig& shard) {
  auto session = std::make_unique<Session>(shard);
  if (installation.find(shard.name) == nullptr ||
      session->run("SELECT to_regclass('pgreshard.guards')").front().is_null(0)) {
    throw PreconditionError(
        Problem{"installed", "the shard", "is not installed", "run `pgreshard install`"});
  }
  session->query("SELECT pgreshard.require_shard($1, $2)", {shard.name, installation.fleet});
  auto sharding_schema = read_sharding_schema(*session, config);
  return {std::move(session), std::move(sharding_schema), shard.name == installation.home};
}

// Reports the shards that cannot be audited, and continues with the others.
void open_shards(AuditedFleet& fleet, VerifyReport& report) {
  const Installation& installation = fleet.directory.installation();
  const std::vector<ShardConfig>& configured = fleet.config.shards;
  std::vector<AuditedShard> shards(configured.size());
  std::vector<Problems> shard_problems(configured.size());
  std::vector<std::string> failures(configured.size(), "see its problems");
  run_in_parallel(configured.size(), [&](std::size_t i) {
    try {
      shards[i] = open_for_audit(fleet.config, installation, configured[i]);
    } catch (const PreconditionError& error) {
      shard_problems[i] = error.problems();
    } catch (const OperationError& error) {
      check_interrupt();
      failures[i] = error.what();
      shard_problems[i] = error.is_retryable() ? Problems() : error.problems();
    }
  });
  for (std::size_t i = 0; i < configured.size(); ++i) {
    if (shards[i].session) {
      fleet.shards.push_back(std::move(shards[i]));
      continue;
    }
    for (Problem& problem : shard_problems[i]) {
      problem.object += fmt::format(" ({})", configured[i].name);
    }
    report.add_problems(shard_problems[i]);
    report.not_compared.push_back({"shard " + configured[i].name, failures[i]});
  }
}

void reopen_shards(AuditedFleet& fleet) {
  for (AuditedShard& shard : fleet.shards) {
    shard = open_for_audit(fleet.config, fleet.directory.installation(),
                           fleet.config.shard(shard.session->name()));
  }
}

void report_audit(const Audit& audit, const AuditedFleet& fleet, VerifyReport& report) {
  report.add_problems(run_audit(audit, fleet));
  report.passed = fleet.progress.passed;
  if (fleet.progress.ran_out_of_time) {
    report.not_compared.push_back({audit.name, "the rest of the rows, for lack of time"});
    return;
  }
  const std::size_t shard_count = fleet.config.shards.size();
  const std::string tenant_suffix = fleet.tenants.empty() ? "" : ", for " + describe(fleet.tenants);
  auto& list = fleet.shards.size() == shard_count ? report.compared : report.not_compared;
  list.push_back({audit.name, fmt::format("{}{}, on {} of {} shards", audit.subject, tenant_suffix,
                                          fleet.shards.size(), shard_count)});
}

}  // namespace

VerifyParts plan_audit_parts(const Config& config, Directory& directory, const Tenants& tenants,
                             Deadline deadline) {
  // The first audit that runs opens the shards for all.
  const auto fleet = std::make_shared<std::optional<AuditedFleet>>();
  const auto has_failed = std::make_shared<bool>(false);
  VerifyParts parts;
  for (const Audit& audit : kAudits) {
    const auto run = [&config, &directory, &audit, tenants, deadline, fleet,
                      has_failed](VerifyReport& report) {
      if (!*fleet) {
        open_shards(fleet->emplace(AuditedFleet{config, directory, {}, tenants}), report);
      } else if (*has_failed) {
        reopen_shards(**fleet);
      }
      (*fleet)->progress = {deadline, report.passed};
      *has_failed = true;
      report_audit(audit, **fleet, report);
      *has_failed = false;
    };
    if (tenants.empty() || audit.filters_by_tenant) {
      parts.push_back({audit.name, run});
    }
  }
  return parts;
}

}  // namespace pgreshard

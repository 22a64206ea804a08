#include "planner/preflight.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/ownership/classification/ignored_tables.hpp"
#include "core/ownership/classification/split_schema.hpp"
#include "core/ownership/schema_reader.hpp"
#include "core/util/system/parallel.hpp"
#include "planner/check_context.hpp"
#include "planner/uncovered_tables.hpp"

namespace pgreshard {
namespace {

std::map<std::string, CheckFunction>& get_registered_checks() {
  static std::map<std::string, CheckFunction> checks;
  return checks;
}

InspectedShard inspect_shard(const Endpoint& endpoint, const CheckContext& context) {
  InspectedShard shard{std::make_unique<Session>(endpoint)};
  shard.installed = shard.session
                        ->run(
                            "SET default_transaction_read_only = on;"
                            "SELECT count(*) > 0 FROM pg_class c JOIN pg_namespace n"
                            " ON n.oid = relnamespace AND nspname = 'pgreshard'"
                            " WHERE relname = 'this_shard'")
                        .front()
                        .boolean(0);
  if (shard.installed && context.read_catalog_version) {
    shard.catalog_version = context.read_catalog_version(*shard.session);
  }
  shard.catalog = read_managed_catalog(*shard.session, context.config.tenancy);
  shard.classification =
      apply_splits(classify(shard.catalog, context.config.tenancy), read_splits(*shard.session));
  return shard;
}

// For `check`, a shard that does not answer is one more problem. Other commands cannot go on.
std::vector<InspectedShard> inspect_shards(const CheckContext& context,
                                           const std::vector<Endpoint>& endpoints,
                                           Problems& problems) {
  std::vector<InspectedShard> shards(endpoints.size());
  std::vector<std::string> failures(endpoints.size());
  run_in_parallel(endpoints.size(), [&](std::size_t i) {
    try {
      shards[i] = inspect_shard(endpoints[i], context);
    } catch (const ConnectionLost& error) {
      if (context.phase != CheckPhase::check) {
        throw;
      }
      failures[i] = error.what();
    }
  });
  for (std::size_t i = 0; i < endpoints.size(); ++i) {
    if (!shards[i].session) {
      problems.push_back({"connection", endpoints[i].name, failures[i],
                          "start the server, or correct the shard's URL"});
    }
  }
  if (!shards.front().session) {
    return {};  // without the schema that counts there is nothing to compare with
  }
  std::erase_if(shards, [](const InspectedShard& shard) { return !shard.session; });
  return shards;
}

void run_checks(const CheckContext& context, MoveFindings& all) {
  for (const auto& [name, check] : get_registered_checks()) {
    Findings findings(name);
    try {
      check(context, findings);
    } catch (const SqlError& error) {
      // Only an error of the statement itself is a result of the check.
      if (context.phase == CheckPhase::move && error.get_kind() != SqlError::Kind::statement) {
        throw;
      }
      findings.error("failed", fmt::format("the check {}", name),
                     fmt::format("could not be made: {}", error.what()),
                     "correct the other problems first");
    }
    all.problems.append_range(findings.problems());
    all.together = all.together || findings.together();
  }
}

MoveFindings run_preflight(CheckContext context, const std::vector<Endpoint>& endpoints,
                           bool allows_uncovered_tables = false) {
  MoveFindings all;
  context.shards = inspect_shards(context, endpoints, all.problems);
  if (allows_uncovered_tables) {
    all.problems.append_range(exclude_uncovered_tables(context.shards, context.config.tenancy));
  }
  if (!context.shards.empty()) {
    const Classification& classification = context.origin().classification;
    all.problems.append_range(classification.problems);
    context.sharding_schema = classification.sharding_schema;
    all.sharding_schema = classification.sharding_schema;
    all.destination_schema = context.shards.back().classification.sharding_schema;
    for (const InspectedShard& shard : context.shards) {
      all.catalog_versions.push_back(shard.catalog_version);
    }
    run_checks(context, all);
  }
  std::stable_sort(
      all.problems.begin(), all.problems.end(),
      [](const Problem& left, const Problem& right) { return left.severity < right.severity; });
  return all;
}

std::vector<Endpoint> list_shards_home_first(const Config& config) {
  std::vector<Endpoint> endpoints(config.shards.begin(), config.shards.end());
  std::stable_partition(endpoints.begin(), endpoints.end(), [&](const Endpoint& endpoint) {
    return endpoint.name == config.default_home().name;
  });
  return endpoints;
}

}  // namespace

RegisterCheck::RegisterCheck(const char* name, CheckFunction function) {
  get_registered_checks().emplace(name, function);
}

Problems check_fleet(const Config& config) {
  return run_preflight({.config = config, .phase = CheckPhase::check, .read_rows = true},
                       list_shards_home_first(config))
      .problems;
}

Problems check_install(const Config& config) {
  return run_preflight({.config = config, .phase = CheckPhase::install},
                       list_shards_home_first(config))
      .problems;
}

Problems check_schemas(const Config& config) {
  CheckContext context{.config = config, .phase = CheckPhase::install};
  Problems unreachable;
  context.shards = inspect_shards(context, list_shards_home_first(config), unreachable);
  context.sharding_schema = context.origin().classification.sharding_schema;
  Findings findings("schema-differences");
  get_registered_checks().at("schema-differences")(context, findings);
  return findings.problems();
}

Problems check_source(const Config& config, const std::string& shard) {
  return run_preflight({.config = config, .phase = CheckPhase::move}, {config.shard(shard)}, true)
      .problems;
}

MoveFindings check_move(const Config& config, const std::string& source,
                        const std::string& destination, const Tenants& tenants, bool read_rows,
                        bool is_rollback,
                        std::function<std::string(Session&)> read_catalog_version) {
  MoveFindings findings =
      run_preflight({.config = config,
                     .phase = CheckPhase::move,
                     .tenants = tenants,
                     .read_rows = read_rows,
                     .read_catalog_version = std::move(read_catalog_version)},
                    {config.shard(source), config.shard(destination)}, is_rollback);
  // No difference between the shards may keep a tenant from returning to its old copy.
  std::erase_if(findings.problems, [&](const Problem& problem) {
    return is_rollback && problem.get_check() == "differences";
  });
  return findings;
}

}  // namespace pgreshard

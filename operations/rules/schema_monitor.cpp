#include "operations/rules/schema_monitor.hpp"

#include <spdlog/spdlog.h>

#include <utility>

#include "core/postgres/catalog.hpp"
#include "operations/rules/reconciliation.hpp"

namespace pgreshard {

void SchemaMonitor::check_shards(const Config& config) {
  std::string versions;
  try {
    for (const ShardConfig& shard : config.shards) {
      Session session(shard);
      versions += read_catalog_version(session) + ' ';
    }
  } catch (const ConnectionLost&) {
    return;  // nothing is certain without that shard, and `status --check` reports it
  }
  if (versions == catalog_versions_) {
    return;
  }
  const Reconciliation result = reconcile_schema(config, ReconciliationMode::by_worker);
  if (result.was_skipped) {
    return;
  }
  catalog_versions_ = std::move(versions);
  for (const Action& action : result.actions) {
    spdlog::info("{}: {} [schema.reconciled]", action.shard, action.what);
  }
  const std::string problems = describe(result.problems);
  if (std::exchange(reported_problems_, problems) != problems && !result.problems.empty()) {
    spdlog::warn("after a schema change [schema.incomplete]:\n{}", problems);
  }
}

}  // namespace pgreshard

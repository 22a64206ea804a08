#include "operations/rules/schema_health.hpp"

#include <fmt/format.h>

#include <map>
#include <mutex>

#include "core/ownership/classification/ignored_tables.hpp"
#include "core/ownership/classification/split_schema.hpp"
#include "core/ownership/schema_reader.hpp"
#include "core/sequences/sequences.hpp"
#include "cutover/fence/guards.hpp"
#include "planner/missing_objects.hpp"

namespace pgreshard {
namespace {

Problems inspect_schema(Session& shard, const Config& config) {
  const Classification classification = apply_splits(
      classify(read_managed_catalog(shard, config.tenancy), config.tenancy), read_splits(shard));
  const ShardingSchema& sharding_schema = *classification.sharding_schema;
  Problems problems = classification.problems;
  for (Problem& problem : problems) {
    problem.object += " on " + shard.name();
  }
  problems.append_range(
      find_missing_fences(shard, sharding_schema, shard.name() == config.default_home().name));
  for (const MovingSequence& sequence :
       read_moving_sequences(shard, sharding_schema, config.sequences)) {
    problems.append_range(find_missing_spacing(sequence, shard.name()));
  }
  return problems;
}

}  // namespace

Problems find_schema_problems(Session& shard, const Config& config) {
  static std::mutex mutex;
  static std::map<std::string, std::pair<std::string, Problems>> results;  // by shard
  if (!is_installed_shard(shard)) {
    return {};
  }
  const std::string version = read_catalog_version(shard) + config.source.rule_document;
  if (const std::scoped_lock lock(mutex); results[shard.name()].first == version) {
    return results[shard.name()].second;
  }
  Problems problems = inspect_schema(shard, config);
  // `install` may record a sequence without DDL, so a result that names one is not kept.
  if (const std::scoped_lock lock(mutex);
      !std::ranges::contains(problems, "sequences.not-installed", &Problem::code)) {
    results[shard.name()] = {version, problems};
  }
  return problems;
}

}  // namespace pgreshard

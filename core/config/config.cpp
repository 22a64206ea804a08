#include "core/config/config.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <thread>

#include "core/util/errors.hpp"

namespace pgreshard {
namespace {

std::string get_schema_or_public(const ConfiguredName& configured) {
  return configured.name.schema.empty() ? "public" : configured.name.schema;
}

template <typename Predicate>
bool has_named_table(const TenancyConfig& tenancy, const Predicate& predicate) {
  return (tenancy.table && predicate(*tenancy.table)) ||
         std::ranges::any_of(tenancy.tables, predicate, &TableRule::table);
}

}  // namespace

std::string_view to_string(SequenceStrategy strategy) {
  constexpr std::array names{"keep", "space", "range"};
  return names.at(static_cast<std::size_t>(strategy));
}

bool matches_pattern(std::string pattern, const std::string& text) {
  for (const char* special : {"\\", "?", "["}) {
    boost::replace_all(pattern, special, std::string("\\") + special);
  }
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

bool TenancyConfig::is_ignored(const QualifiedName& name) const {
  const auto matches = [&](const ConfiguredName& rule) {
    return matches_pattern(get_schema_or_public(rule), name.schema) &&
           matches_pattern(rule.name.name, name.name);
  };
  return std::ranges::any_of(ignored, matches) &&
         !has_named_table(*this, [&](const ConfiguredName& named) {
           return get_schema_or_public(named) == name.schema && named.name.name == name.name;
         });
}

bool TenancyConfig::is_ignored_schema(const std::string& schema) const {
  const auto matches = [&](const ConfiguredName& rule) {
    return rule.name.name == "*" && matches_pattern(get_schema_or_public(rule), schema);
  };
  return std::ranges::any_of(ignored, matches) &&
         !has_named_table(*this, [&](const ConfiguredName& named) {
           return get_schema_or_public(named) == schema;
         });
}

bool SequenceRule::matches(const QualifiedName& name) const {
  return matches_pattern(sequence.name.name, name.name) &&
         (sequence.name.schema.empty() || matches_pattern(sequence.name.schema, name.schema));
}

bool SequenceRule::is_pattern() const {
  return sequence.name.name.contains('*') || sequence.name.schema.contains('*');
}

bool TimeWindow::contains(std::chrono::system_clock::time_point time) const {
  const auto of_day = time - std::chrono::floor<std::chrono::days>(time);
  return start < end ? start <= of_day && of_day < end : start <= of_day || of_day < end;
}

// On a small host, more threads than cores only contend for the same index pages.
int get_default_parallelism() {
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 2, 4);
}

const ShardConfig& Config::shard(std::string_view name) const {
  for (const ShardConfig& each : shards) {
    if (each.name == name) {
      return each;
    }
  }
  throw UsageError(fmt::format("{} has no shard \"{}\"; its shards are {}", path, name,
                               fmt::join(shard_names(), ", ")));
}

std::vector<std::string> Config::shard_names() const {
  std::vector<std::string> names;
  names.reserve(shards.size());
  for (const ShardConfig& each : shards) {
    names.push_back(each.name);
  }
  return names;
}

const ShardConfig& Config::default_home() const {
  return home ? shard(*home) : shards.front();
}

}  // namespace pgreshard

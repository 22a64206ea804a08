#include "core/config/config_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <map>
#include <regex>

#include "core/util/errors.hpp"

#include "core/config/config_values.hpp"
#include "core/config/router_config.hpp"
#include "core/config/sequence_config.hpp"
#include "core/config/tenancy_config.hpp"
#include "core/postgres/connection/connection_string.hpp"

namespace pgreshard {
namespace {

constexpr std::size_t kMaxWord = 63;
constexpr int kMaxParallelism = 64;
constexpr int kMaxCount = 1'000'000;

bool is_word(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::ranges::all_of(text, [&](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || punctuation.contains(letter);
  });
}

auto count_from(int least) {
  return
      [least](const YamlValue& value) { return static_cast<int>(value.integer(least, kMaxCount)); };
}

Endpoint read_endpoint(const YamlValue& value, const std::string& name) {
  const YamlValue* url = value.find("url");
  const YamlValue* variable = value.find("url_env");
  if ((url == nullptr) == (variable == nullptr)) {
    value.fail("expected exactly one of the keys url and url_env");
  }
  if (url != nullptr) {
    return validate_endpoint(*url, {name, url->text()});
  }
  if (!is_word(variable->text(), "_")) {
    variable->fail("expected the name of an environment variable, such as S1_URL");
  }
  const char* connection = std::getenv(variable->text().c_str());
  if (connection == nullptr) {
    variable->fail(fmt::format("the environment variable {} is not set", variable->text()));
  }
  return validate_endpoint(*variable, {name, connection});
}

ShardConfig read_shard(const YamlValue& value) {
  if (!is_shard_name(value.key())) {
    value.fail(kShardNameRule);
  }
  if (value.is_text()) {
    value.fail("expected {url: \"...\"} or {url_env: NAME}");
  }
  value.allow_keys({"url", "url_env", "weight", "capacity", "dedicated", "max_moves",
                    "max_standbys", "max_connections", "pooler_target"});
  ShardConfig shard{read_endpoint(value, value.key())};
  read_key(value, "weight", shard.weight, &YamlValue::number);
  read_key(value, "capacity", shard.capacity, &YamlValue::bytes);
  read_key(value, "dedicated", shard.dedicated, read_tenants);
  read_key(value, "max_moves", shard.max_moves, count_from(1));
  read_key(value, "max_standbys", shard.max_standbys, count_from(0));
  read_key(value, "max_connections", shard.max_connections, count_from(1));
  read_key(value, "pooler_target", shard.pooler_target, read_pooler_target);
  return shard;
}

std::vector<ShardConfig> read_shards(const YamlValue& section) {
  std::vector<ShardConfig> shards;
  std::map<TenantId, std::string> dedicated;
  for (const YamlValue& entry : section.entries()) {
    shards.push_back(read_shard(entry));
    for (const TenantId& tenant : shards.back().dedicated) {
      if (const auto [first, fresh] = dedicated.emplace(tenant, entry.key()); !fresh) {
        entry.required("dedicated")
            .fail(fmt::format("tenant {} is already listed for {}", tenant.text, first->second));
      }
    }
  }
  if (shards.empty()) {
    section.fail("expected at least one shard");
  }
  return shards;
}

AcceptConfig read_accept(const YamlValue& section) {
  section.allow_keys(
      {"unique_per_shard", "slots", "triggers", "publications", "immutable", "differences"});
  AcceptConfig accept;
  read_key(section, "unique_per_shard", accept.unique_per_shard, &YamlValue::to_strings);
  accept.all_unique_per_shard = std::erase(accept.unique_per_shard, "all") > 0;
  read_key(section, "slots", accept.slots, &YamlValue::to_strings);
  read_key(section, "triggers", accept.triggers, &YamlValue::to_strings);
  read_key(section, "publications", accept.publications, &YamlValue::to_strings);
  read_key(section, "immutable", accept.immutable, &YamlValue::to_strings);
  read_key(section, "differences", accept.differences, &YamlValue::to_strings);
  return accept;
}

TimeWindow read_window(const YamlValue& value) {
  static const std::regex form(R"((\d\d?):([0-5]\d) ?- ?(\d\d?):([0-5]\d) ?UTC)");
  constexpr std::chrono::hours day{24};
  std::smatch parts;
  if (value.text().size() <= kMaxWord && std::regex_match(value.text(), parts, form)) {
    const auto time = [&](std::size_t first) {
      return std::chrono::hours(std::stoi(parts[first])) +
             std::chrono::minutes(std::stoi(parts[first + 1]));
    };
    if (time(1) < day && time(3) <= day && time(1) != time(3)) {
      return {time(1), time(3)};
    }
  }
  value.fail("expected two different times of day in UTC, as in \"02:00-04:00 UTC\"");
}

MoveConfig read_move_section(const YamlValue& section) {
  section.allow_keys({"read_soak", "max_pause", "max_lag", "cutover_window", "hold",
                      "max_retained_wal", "lanes", "chunk_size", "wave_tenants", "wave_size"});
  MoveConfig move;
  read_key(section, "read_soak", move.read_soak, &YamlValue::duration);
  read_key(section, "max_pause", move.max_pause, &YamlValue::period);
  read_key(section, "max_lag", move.max_lag, &YamlValue::period);
  read_key(section, "cutover_window", move.cutover_window, read_window);
  read_key(section, "hold", move.hold, &YamlValue::duration);
  read_key(section, "max_retained_wal", move.max_retained_wal, &YamlValue::bytes);
  read_key(section, "lanes", move.parallelism, [](const YamlValue& value) {
    return static_cast<int>(value.integer(1, kMaxParallelism));
  });
  read_key(section, "chunk_size", move.chunk_size, &YamlValue::bytes);
  read_key(section, "wave_tenants", move.wave_tenants, count_from(1));
  read_key(section, "wave_size", move.wave_size, &YamlValue::bytes);
  return move;
}

ThrottleConfig read_throttle_section(const YamlValue& section) {
  section.allow_keys({"max_rate", "max_replica_lag", "max_waiting"});
  ThrottleConfig throttle;
  if (const YamlValue* rate = section.find("max_rate"); rate != nullptr && rate->text() != "none") {
    throttle.max_rate = rate->bytes_per_second();
  }
  read_key(section, "max_replica_lag", throttle.max_replica_lag, &YamlValue::period);
  read_key(section, "max_waiting", throttle.max_waiting, count_from(0));
  return throttle;
}

PlacementConfig read_placement(const YamlValue& section, const std::vector<std::string>& shards) {
  section.allow_keys({"rule", "virtual_nodes", "buckets", "ranges", "together"});
  PlacementConfig placement;
  read_key(section, "rule", placement.rule,
           [](const YamlValue& value) { return value.one_of(kPlacementRules); });
  read_key(section, "virtual_nodes", placement.virtual_nodes, count_from(1));
  read_key(section, "buckets", placement.buckets, count_from(1));
  if (const YamlValue* ranges = section.find("ranges")) {
    for (const YamlValue& range : ranges->items()) {
      range.allow_keys({"from", "shard"});
      placement.ranges.push_back(
          {{range.required("from").text()}, range.required("shard").one_of(shards)});
    }
  }
  if ((placement.rule == "ranges") == placement.ranges.empty()) {
    section.fail("`rule: ranges` and a list of `ranges` need each other");
  }
  if (const YamlValue* together = section.find("together")) {
    for (const YamlValue& group : together->items()) {
      placement.together.push_back(read_tenants(group));
      if (placement.together.back().size() < 2) {
        group.fail("expected lists of two or more tenants, as in [[1, 2], [7, 8]]");
      }
    }
  }
  return placement;
}

HookConfig read_hooks(const YamlValue& section, const std::string& config_path) {
  section.allow_keys({"before_cutover", "after_cutover", "timeout"});
  HookConfig hooks{.before_cutover = read_command(section, "before_cutover", config_path),
                   .after_cutover = read_command(section, "after_cutover", config_path)};
  read_key(section, "timeout", hooks.timeout, &YamlValue::period);
  return hooks;
}

}  // namespace

bool is_shard_name(std::string_view name) {
  return name.size() <= kMaxWord && is_word(name, "_-.");
}

Config read_config(const std::string& path) {
  if (!std::filesystem::exists(path)) {
    throw UsageError(fmt::format(
        "{} does not exist; name the configuration with -c, or draft one with `pgreshard init`",
        path));
  }
  return parse_config(path, YamlValue::read_text(path));
}

Config parse_config(const std::string& path, const std::string& text) {
  const YamlValue root = YamlValue::parse(path, text);
  root.allow_keys({"shards", "home", "directory", "tenant", "tables", "sequences", "accept", "move",
                   "throttle", "placement", "router", "hooks"});
  Config config{.path = path,
                .shards = read_shards(root.required("shards")),
                .source = {std::filesystem::absolute(path), text}};
  read_key(root, "home", config.home,
           [&](const YamlValue& value) { return value.one_of(config.shard_names()); });
  read_key(root, "directory", config.directory, [](const YamlValue& value) {
    value.allow_keys({"url", "url_env"});
    return read_endpoint(value, "directory");
  });
  config.tenancy = read_tenancy(root);
  read_key(root, "sequences", config.sequences, read_sequence_section);
  if (std::ssize(config.shards) > config.sequences.stride) {
    root.required("shards").fail(fmt::format("{} shards need a sequences.stride of at least {}",
                                             config.shards.size(), config.shards.size()));
  }
  read_key(root, "accept", config.accept, read_accept);
  read_key(root, "move", config.move, read_move_section);
  read_key(root, "throttle", config.throttle, read_throttle_section);
  read_key(root, "placement", config.placement,
           [&](const YamlValue& value) { return read_placement(value, config.shard_names()); });
  if (const YamlValue* router = root.find("router")) {
    read_routers(*router, config);
  }
  read_key(root, "hooks", config.hooks,
           [&](const YamlValue& value) { return read_hooks(value, path); });
  return config;
}

}  // namespace pgreshard

#include "planner/placement/plan_file.hpp"

#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <sstream>

#include "core/config/yaml_limits.hpp"
#include "core/config/yaml_value.hpp"
#include "core/util/errors.hpp"

namespace pgreshard {
namespace {

constexpr std::int64_t kPlanVersion = 1;
// Each is checked on both of its shards.
constexpr std::size_t kMaxPlannedWaves = 10'000;
constexpr const char* kTooManyWaves =
    "a plan takes at most 10,000 moves; put more tenants in each, or make it in parts, with "
    "--limit";
constexpr std::int64_t kMaxInteger = std::numeric_limits<std::int64_t>::max();

// yaml-cpp's emitter would replace the bytes of an SQL_ASCII tenant that are not UTF-8.
std::string quote_yaml_string(const std::string& text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    const bool is_plain = code >= ' ' && code != 0x7F && letter != '"' && letter != '\\';
    quoted += is_plain ? std::string(1, letter) : fmt::format("\\x{:02x}", code);
  }
  return escape_non_breaking_spaces(quoted + '"');
}

PlannedMove read_wave(const YamlValue& entry, const std::vector<std::string>& shards,
                      const CanonicalTenants& canonical) {
  entry.allow_keys({"from", "to", "tenants"});
  PlannedMove wave{entry.required("from").one_of(shards), entry.required("to").one_of(shards)};
  if (wave.from == wave.to) {
    entry.required("to").fail("must differ from `from`");
  }
  const YamlValue& tenants = entry.required("tenants");
  const std::vector<std::string> typed = tenants.to_strings();
  try {
    wave.tenants = canonical(typed);
  } catch (const UsageError& error) {
    tenants.fail(error.what());
  }
  return wave;
}

}  // namespace

std::string format_plan(const Plan& plan, const std::string& heading,
                        const std::map<TenantId, double>& bytes) {
  if (plan.waves.size() > kMaxPlannedWaves) {
    throw UsageError(kTooManyWaves);
  }
  std::string text;
  std::istringstream lines(heading);
  for (std::string line; std::getline(lines, line);) {
    text += line.empty() ? "#\n" : fmt::format("# {}\n", line);
  }
  text += fmt::format("version: {}\n", kPlanVersion);
  text += plan.fleet.empty() ? "" : fmt::format("fleet: {}\n", quote_yaml_string(plan.fleet));
  text += plan.epoch ? fmt::format("epoch: {}\n", plan.epoch->value) : "";
  text += plan.waves.empty() ? "moves: []\n" : "moves:\n";
  for (const PlannedMove& wave : plan.waves) {
    text += fmt::format("  - from: {}\n    to: {}\n    tenants:\n", quote_yaml_string(wave.from),
                        quote_yaml_string(wave.to));
    for (const TenantId& tenant : wave.tenants) {
      const auto size = bytes.find(tenant);
      text +=
          fmt::format("      - {}{}\n", quote_yaml_string(tenant.text),
                      size == bytes.end() ? "" : "  # " + format_bytes(std::llround(size->second)));
    }
  }
  if (std::ssize(text) > kMaxYamlFileBytes) {
    throw UsageError(fmt::format("the plan would be larger than {}; make it in parts, with --limit",
                                 format_bytes(kMaxYamlFileBytes)));
  }
  return text;
}

Plan read_plan(const std::string& path, const std::vector<std::string>& shards,
               const CanonicalTenants& canonical) {
  const YamlValue root = YamlValue::load(path);
  const YamlValue& version = root.required("version");
  if (version.integer(1, kMaxInteger) > kPlanVersion) {
    version.fail(
        fmt::format("this release reads plans up to version {}; use the pgreshard that "
                    "wrote it, or plan again",
                    kPlanVersion));
  }
  root.allow_keys({"version", "fleet", "epoch", "moves"});
  Plan plan;
  if (const YamlValue* fleet = root.find("fleet")) {
    plan.fleet = fleet->text();
  }
  if (const YamlValue* epoch = root.find("epoch")) {
    plan.epoch = Epoch{epoch->integer(0, kMaxInteger)};
  }
  const std::vector<YamlValue> entries = root.required("moves").items();
  if (entries.size() > kMaxPlannedWaves) {
    root.required("moves").fail(kTooManyWaves);
  }
  std::map<TenantId, std::string> listed;
  for (const YamlValue& entry : entries) {
    plan.waves.push_back(read_wave(entry, shards, canonical));
    for (const TenantId& tenant : plan.waves.back().tenants) {
      if (const auto [first, fresh] = listed.emplace(tenant, entry.where()); !fresh) {
        entry.fail(fmt::format("{} is already in the move at {}", describe(Tenants{tenant}),
                               first->second));
      }
    }
  }
  return plan;
}

}  // namespace pgreshard

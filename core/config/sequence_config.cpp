#include "core/config/sequence_config.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>

#include "core/config/tenancy_config.hpp"
#include "core/util/spelling.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

constexpr int kMaxStride = 65536;
constexpr std::int64_t kMaxOriginalStep = std::int64_t{1} << 40;
constexpr std::array kStrategies{SequenceStrategy::keep, SequenceStrategy::space,
                                 SequenceStrategy::range};
constexpr std::string_view kTenantPlaceholder = "{tenant}";

SequenceRule read_sequence_rule(const YamlValue& item, SequenceStrategy strategy) {
  if (!item.is_map()) {
    return {read_name_pattern(item, item.text()), strategy};
  }
  item.allow_keys({"name", "original_step"});
  const YamlValue& step = item.required("original_step");
  SequenceRule rule{read_name_pattern(item.required("name"), item.required("name").text()),
                    strategy, step.integer(-kMaxOriginalStep, kMaxOriginalStep)};
  if (rule.original_step == 0) {
    step.fail("expected a step other than 0");
  }
  return rule;
}

ConfiguredName read_per_tenant_name(const YamlValue& item) {
  const std::string pattern = boost::replace_all_copy(item.text(), kTenantPlaceholder, "*");
  if (!item.text().contains('*') && std::ranges::count(pattern, '*') == 1) {
    ConfiguredName name = read_name_pattern(item, pattern);
    if (name.name.name.contains('*') && name.name.name != "*") {
      return name;
    }
  }
  item.fail(
      "expected a sequence's name with {tenant} once and no *, as in \"ticket_seq_{tenant}\"");
}

std::string format_pattern_part(const std::string& part) {
  std::string identifier = part;
  std::ranges::replace(identifier, '*', '_');
  return format_display_name(identifier) == identifier ? part : quote_name(part);
}

}  // namespace

SequenceConfig read_sequence_section(const YamlValue& section) {
  section.allow_keys({"stride", "keep", "space", "range", "per_tenant"});
  SequenceConfig config;
  if (const YamlValue* stride = section.find("stride")) {
    config.stride = static_cast<int>(stride->integer(2, kMaxStride));
  }
  for (const SequenceStrategy strategy : kStrategies) {
    const YamlValue* list = section.find(to_string(strategy));
    for (const YamlValue& item : list == nullptr ? std::vector<YamlValue>{} : list->items()) {
      const SequenceRule rule = read_sequence_rule(item, strategy);
      for (const SequenceRule& earlier : config.rules) {
        if (earlier.sequence.name == rule.sequence.name && earlier.strategy != strategy) {
          item.fail(fmt::format("is also under sequences.{}, at {}; remove one of the two entries",
                                to_string(earlier.strategy), earlier.sequence.where));
        }
      }
      config.rules.push_back(rule);
    }
  }
  if (const YamlValue* list = section.find("per_tenant")) {
    for (const YamlValue& item : list->items()) {
      config.per_tenant.push_back(read_per_tenant_name(item));
    }
  }
  return config;
}

std::string format_sequence_rule(const SequenceRule& rule) {
  const QualifiedName& name = rule.sequence.name;
  std::string text =
      format_yaml_scalar((name.schema.empty() ? "" : format_pattern_part(name.schema) + ".") +
                         format_pattern_part(name.name));
  if (rule.original_step) {
    return fmt::format("{{name: {}, original_step: {}}}", text, *rule.original_step);
  }
  return text;
}

std::string format_per_tenant_pattern(const QualifiedName& name) {
  return (name.schema.empty() ? "" : format_display_name(name.schema) + ".") +
         boost::replace_first_copy(format_pattern_part(name.name), "*", kTenantPlaceholder);
}

std::string format_sequence_section(const SequenceConfig& config) {
  std::vector<std::string> keys;
  if (config.stride != SequenceConfig{}.stride) {
    keys.push_back(fmt::format("stride: {}", config.stride));
  }
  for (const SequenceStrategy strategy : kStrategies) {
    std::vector<std::string> entries;
    for (const SequenceRule& rule : config.rules) {
      if (rule.strategy == strategy) {
        entries.push_back(format_sequence_rule(rule));
      }
    }
    if (!entries.empty()) {
      keys.push_back(fmt::format("{}: [{}]", to_string(strategy), join_with_commas(entries)));
    }
  }
  std::vector<std::string> per_tenant;
  per_tenant.reserve(config.per_tenant.size());
  for (const ConfiguredName& entry : config.per_tenant) {
    per_tenant.push_back(format_yaml_scalar(format_per_tenant_pattern(entry.name)));
  }
  if (!per_tenant.empty()) {
    keys.push_back(fmt::format("per_tenant: [{}]", join_with_commas(per_tenant)));
  }
  return fmt::format("sequences: {{{}}}", join_with_commas(keys));
}

}  // namespace pgreshard

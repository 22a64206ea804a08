#include "core/config/rules/rule_document.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/config/config_file.hpp"
#include "core/config/tenancy_config.hpp"
#include "core/config/yaml_limits.hpp"
#include "core/postgres/connection/connection_string.hpp"

namespace pgreshard {
namespace {

constexpr std::array kRuleSections{"tenant", "tables", "sequences"};
constexpr const char* kPublishedRulesName = "the published rules";

nlohmann::json convert_to_json(const YamlValue& value) {
  if (value.is_text()) {
    return value.text();
  }
  nlohmann::json converted;  // null for an empty map or list, which reads back as either
  if (value.is_map()) {
    for (const YamlValue& entry : value.entries()) {
      converted[entry.key()] = convert_to_json(entry);
    }
  } else {
    for (const YamlValue& item : value.items()) {
      converted.push_back(convert_to_json(item));
    }
  }
  return converted;
}

std::string remove_secrets(const Endpoint& endpoint) {
  ConnectionOptions options = parse_connection(endpoint);
  std::erase_if(options, [](const auto& option) {
    const std::string& keyword = option.first;
    return keyword.contains("password") || keyword.contains("secret") ||
           keyword.starts_with("scram_");
  });
  return format_connection_string(options);
}

// This host's own variable, if it is set, can hold the password that the stored `url` lacks.
nlohmann::json choose_shard_address(nlohmann::json entry) {
  const bool has_variable = std::getenv(entry.value("url_env", "").c_str()) != nullptr;
  entry.erase(has_variable ? "url" : "url_env");
  return entry;
}

// A whole configuration file: the rules of `document`, and its shards.
Config parse_rule_document(const RuleDocument& document) {
  nlohmann::json root = document.sections;
  for (const auto& [name, entry] : document.shards.items()) {
    root["shards"][name] = choose_shard_address(entry);
  }
  return parse_config(kPublishedRulesName, escape_non_breaking_spaces(root.dump(1)));
}

void add_inferred_rules(const RuleDocument& document, TenancyConfig& tenancy) {
  const auto parse_name = [](const std::string& text) {
    return read_relation_name(YamlValue::from_option("an inferred rule", text));
  };
  for (const auto& [table, parent] : document.inferred_parents) {
    TableRule rule{
        .table = parse_name(table), .via = {{.table = parse_name(parent)}}, .is_optional = true};
    if (!tenancy.is_ignored(rule.table.name)) {
      tenancy.tables.push_back(std::move(rule));
    }
  }
}

AcceptConfig merge_accept_lists(AcceptConfig accept, const AcceptConfig& other) {
  accept.all_unique_per_shard = accept.all_unique_per_shard || other.all_unique_per_shard;
  for (const auto list :
       {&AcceptConfig::unique_per_shard, &AcceptConfig::slots, &AcceptConfig::triggers,
        &AcceptConfig::publications, &AcceptConfig::immutable, &AcceptConfig::differences}) {
    for (const std::string& entry : other.*list) {
      if (!std::ranges::contains(accept.*list, entry)) {
        (accept.*list).push_back(entry);
      }
    }
  }
  return accept;
}

}  // namespace

std::string get_rule_key(const TableRule& rule) {
  return rule.table.name.quoted();
}

RuleDocument extract_rule_document(const Config& config) {
  const YamlValue root = YamlValue::parse(config.path, config.source.text);
  RuleDocument document;
  for (const YamlValue& section : root.entries()) {
    if (section.key() == "accept" || std::ranges::contains(kRuleSections, section.key())) {
      document.sections[section.key()] = convert_to_json(section);
    }
  }
  for (const YamlValue& shard : root.required("shards").entries()) {
    nlohmann::json entry = convert_to_json(shard);
    entry["url"] = remove_secrets(config.shard(shard.key()));
    if (const YamlValue* target = shard.find("pooler_target")) {
      entry["pooler_target"] = remove_secrets({shard.key(), target->text()});
    }
    document.shards[shard.key()] = std::move(entry);
  }
  return document;
}

bool has_same_rules(const RuleDocument& left, const RuleDocument& right) {
  return std::ranges::all_of(kRuleSections, [&](const char* key) {
    return left.sections.value(key, nlohmann::json()) ==
           right.sections.value(key, nlohmann::json());
  });
}

Config apply_rule_document(Config config, const RuleDocument& document) {
  const Config file = parse_config(config.path, config.source.text);
  const Config published = parse_rule_document(document);
  // Where both agree, the file's rules are used, so that errors can give its line numbers.
  const Config& rules = has_same_rules(extract_rule_document(file), document) ? file : published;
  config.tenancy = rules.tenancy;
  config.sequences = rules.sequences;
  config.accept = merge_accept_lists(file.accept, published.accept);
  for (TableRule& rule : config.tenancy.tables) {
    rule.is_optional = document.dropped_tables.contains(get_rule_key(rule));
  }
  add_inferred_rules(document, config.tenancy);

  const std::vector<std::string> listed = file.shard_names();
  const auto is_unlisted = [&](const ShardConfig& shard) {
    return !std::ranges::contains(listed, shard.name);
  };
  std::erase_if(config.shards, is_unlisted);
  std::ranges::copy_if(published.shards, std::back_inserter(config.shards), is_unlisted);
  config.source.rule_document = nlohmann::json(document).dump();
  return config;
}

Config parse_config_source(const ConfigSource& source) {
  const Config config = parse_config(source.absolute_path, source.text);
  return source.rule_document.empty()
             ? config
             : apply_rule_document(config, nlohmann::json::parse(source.rule_document));
}

}  // namespace pgreshard

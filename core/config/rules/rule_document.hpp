#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <string>

#include "core/config/config.hpp"

namespace pgreshard {

// The part of the configuration on which all hosts must agree, as the directory stores it. JSON is
// YAML, so the file's own readers parse its members.
struct RuleDocument {
  // The keys `tenant`, `tables`, `sequences` and `accept` of the file that was published.
  nlohmann::json sections = nlohmann::json::object();
  // That file's `shards`. Each entry has a `url` without secrets, and may also have its `url_env`.
  nlohmann::json shards = nlohmann::json::object();
  // `via` rules that were derived from foreign keys: each table's parent, both named as in SQL.
  std::map<std::string, std::string> inferred_parents;
  // The rules of `sections` whose tables a migration has dropped, by get_rule_key().
  std::set<std::string> dropped_tables;

  bool operator==(const RuleDocument&) const = default;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RuleDocument, sections, shards, inferred_parents, dropped_tables)

std::string get_rule_key(const TableRule& rule);

// The `sections` and `shards` of the file from which `config` was read.
RuleDocument extract_rule_document(const Config& config);

// Whether both have the same `tenant`, `tables` and `sequences`.
bool has_same_rules(const RuleDocument& left, const RuleDocument& right);

// `config` with the rules of `document` in place of its own, and with the shards that its file does
// not list. `accept` becomes the union of the file's and the document's.
Config apply_rule_document(Config config, const RuleDocument& document);

// The configuration of the process that sent `source`, with the rules that it had applied.
Config parse_config_source(const ConfigSource& source);

}  // namespace pgreshard

#include "core/directory/rules/published_rules.hpp"

#include "core/directory/store.hpp"
#include "core/postgres/errors.hpp"

namespace pgreshard {

std::optional<RuleDocument> find_published_rules(Directory& directory) {
  try {
    const pqxx::result rows = directory.store().query(
        "SELECT document FROM pgreshard.rules ORDER BY version DESC LIMIT 1");
    if (!rows.empty()) {
      return nlohmann::json::parse(rows[0][0].c_str()).get<RuleDocument>();
    }
  } catch (const SqlError& error) {
    if (!error.is(sqlstate::kUndefinedTable)) {
      throw;
    }
  }
  return std::nullopt;
}

void publish_rules(Directory& directory, const RuleDocument& document) {
  directory.store().query(
      "INSERT INTO pgreshard.rules (version, document) "
      "SELECT coalesce(max(version), 0) + 1, $1 FROM pgreshard.rules",
      nlohmann::json(document).dump());
}

bool was_ever_published(Directory& directory, const RuleDocument& document) {
  return !directory.store()
              .query("SELECT FROM pgreshard.rules WHERE document -> 'sections' = $1 LIMIT 1",
                     document.sections.dump())
              .empty();
}

Config load_published_config(const Config& config) {
  Directory directory(config);
  const std::optional<RuleDocument> document = find_published_rules(directory);
  return !document || nlohmann::json(*document).dump() == config.source.rule_document
             ? config
             : apply_rule_document(config, *document);
}

Config try_load_published_config(const Config& config) {
  try {
    return load_published_config(config);
  } catch (const ConnectionLost&) {
    return config;
  }
}

RuleDocument draft_rule_document(const Config& config,
                                 const std::optional<RuleDocument>& published) {
  RuleDocument document = extract_rule_document(config);
  if (published) {
    document.inferred_parents = published->inferred_parents;
    if (has_same_rules(document, *published)) {
      document.dropped_tables = published->dropped_tables;
    }
  }
  return document;
}

}  // namespace pgreshard

#pragma once

#include <optional>

#include "core/config/rules/rule_document.hpp"
#include "core/directory/directory.hpp"

// The rules and shards that `install` and `migrate` publish, and that every other command uses.
namespace pgreshard {

// One statement. Returns nullopt before the first publication, also if there is no directory yet.
// Not for use inside a transaction.
std::optional<RuleDocument> find_published_rules(Directory& directory);

// Adds a version, which applies from now on.
void publish_rules(Directory& directory, const RuleDocument& document);

// Whether some version, current or not, has the `sections` of `document`.
bool was_ever_published(Directory& directory, const RuleDocument& document);

// `config` with the rules and shards that are published now, or unchanged if there are none.
Config load_published_config(const Config& config);

// The same for a monitor, which must go on during an outage: `config` if the directory is down.
Config try_load_published_config(const Config& config);

// What `install` would publish: the file of `config`, with the inferred rules of `published`.
RuleDocument draft_rule_document(const Config& config,
                                 const std::optional<RuleDocument>& published);

}  // namespace pgreshard

#pragma once

#include <string>

#include "core/config/config.hpp"
#include "core/config/yaml_value.hpp"

// The `sequences` section of the configuration file, from YAML and to YAML.
namespace pgreshard {

// Throws UsageError for an invalid entry, and for one that two lists have.
SequenceConfig read_sequence_section(const YamlValue& section);

// The list entry that reads back as `rule`.
std::string format_sequence_rule(const SequenceRule& rule);

// An entry of SequenceConfig::per_tenant, without YAML's quotes: ticket_seq_{tenant}.
std::string format_per_tenant_pattern(const QualifiedName& name);

// The whole section as one line: "sequences: {keep: [a], range: [b]}".
std::string format_sequence_section(const SequenceConfig& config);

}  // namespace pgreshard

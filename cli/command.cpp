#include "cli/command.hpp"

#include <spdlog/spdlog.h>

#include <sstream>

#include "cli/output/output.hpp"
#include "core/config/config_file.hpp"
#include "core/directory/budget/server_limits.hpp"
#include "core/directory/rules/published_rules.hpp"

namespace pgreshard {

std::vector<std::string> Option::switches() const {
  std::vector<std::string> found;
  std::istringstream names(name);
  for (std::string each; std::getline(names, each, ',') && each.starts_with('-');) {
    found.push_back(each);
  }
  return found;
}

std::vector<Option> Invocation::options() {
  return {{"-c,--config", "The configuration (default: $PGRESHARD_CONFIG, or pgreshard.yaml)",
           &config_path},
          {"--json", "Print the result as JSON", &json},
          {"--log-json", "Write each log line as a JSON object", &log_json}};
}

Config Invocation::load_config() const {
  Config file = load_file_config();
  Directory directory(file);
  const std::optional<RuleDocument> published = find_published_rules(directory);
  if (!published) {
    return file;
  }
  if (!has_same_rules(extract_rule_document(file), *published)) {
    spdlog::warn(
        "the rules in {} differ from the published ones, which apply until `pgreshard install` or "
        "`pgreshard migrate` publishes that file [rules.file-differs]",
        file.path);
  }
  return apply_rule_document(file, *published);
}

Config Invocation::load_file_config() const {
  try {
    if (!config) {
      config = read_config(config_path);
      config->store_pool = create_store_pool();
      config->server_settings = std::make_shared<ServerSettingCache>();
    }
    return *config;
  } catch (const UsageError& error) {
    throw UsageError(error.what(), "config");
  }
}

void Invocation::print(const nlohmann::json& data, const std::string& text) const {
  print_result(json ? format_json(data) : text);
}

std::vector<std::unique_ptr<Command>>& commands() {
  static std::vector<std::unique_ptr<Command>> all;
  return all;
}

}  // namespace pgreshard

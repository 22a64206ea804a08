#include <fmt/format.h>

#include <algorithm>

#include "core/config/config_file.hpp"
#include "core/config/sequence_config.hpp"
#include "core/postgres/connection/connection_string.hpp"
#include "core/util/errors.hpp"
#include "core/util/spelling.hpp"
#include "core/util/sql_text.hpp"
#include "planner/check_context.hpp"
#include "planner/init/draft.hpp"

namespace pgreshard {
namespace {

// A name may hold a line break, which would end the comment.
std::string format_comment_line(std::string text) {
  std::replace_if(text.begin(), text.end(), [](unsigned char code) { return code < ' '; }, ' ');
  return fmt::format("  # {}\n", text);
}

std::string format_yaml_name(const std::string& name) {
  return format_yaml_scalar(format_display_name(name));
}

std::string format_via_rule(const ViaRule& via) {
  std::string table = format_yaml_scalar(via.table.name.display());
  if (via.join.empty()) {
    return table;
  }
  std::vector<std::string> pairs;
  for (const auto& [own, theirs] : via.join) {
    pairs.push_back(fmt::format("{}: {}", format_yaml_name(own), format_yaml_name(theirs)));
  }
  return fmt::format("{{table: {}, join: {{{}}}{}}}", table, join_with_commas(pairs),
                     via.condition.empty() ? "" : ", where: " + format_yaml_scalar(via.condition));
}

std::string format_rule_value(const TableRule& rule) {
  switch (rule.role) {
    case TableRole::reference:
      return "reference";
    case TableRole::seed:
      return "{local: seed}";
    case TableRole::copy_referenced:
      return "{local: copy_referenced}";
    case TableRole::local:
      return "local";
    case TableRole::tenant:
      break;
  }
  if (rule.nulls != NullTenantRule::unspecified) {
    return fmt::format("{{column: {}, nulls: {}}}", format_yaml_name(rule.column),
                       rule.nulls == NullTenantRule::local ? "local" : "reference");
  }
  if (!rule.column.empty()) {
    return fmt::format("{{column: {}}}", format_yaml_name(rule.column));
  }
  return fmt::format("{{via: {}}}", rule.via.empty() ? "TABLE" : format_via_rule(rule.via.front()));
}

std::string format_drafted_rule(const DraftedRule& guess) {
  const std::string name = format_yaml_scalar(guess.rule.table.name.display());
  std::vector<std::string> lines{fmt::format("{}: {}", name, format_rule_value(guess.rule))};
  const bool has_ownerless = !guess.rule.via.empty() && !guess.rule.ownerless_condition.empty();
  if (guess.rule.via.size() > 1 || has_ownerless) {
    lines = {name + ":", "  via:"};
    for (const ViaRule& via : guess.rule.via) {
      lines.push_back("    - " + format_via_rule(via));
    }
  }
  if (has_ownerless) {
    lines.push_back("  ownerless: " + format_yaml_scalar(guess.rule.ownerless_condition));
  }
  std::string text = format_comment_line((guess.decided ? "" : "UNDECIDED: ") + guess.reason);
  for (const std::string& line : lines) {
    text += fmt::format("  {}{}\n", guess.decided ? "" : "# ", line);
  }
  return text;
}

std::string format_shards_section(const std::vector<DraftedShard>& shards) {
  std::string text = "shards:\n";
  for (const DraftedShard& shard : shards) {
    text += shard.url_env.empty()
                ? fmt::format("  {}: {{url: {}}}\n", format_yaml_scalar(shard.name),
                              format_yaml_scalar(shard.url))
                : fmt::format("  {}: {{url_env: {}}}  # its URL holds a password\n",
                              format_yaml_scalar(shard.name), shard.url_env);
  }
  return text + fmt::format("home: {}\n", format_yaml_scalar(shards.front().name));
}

std::string format_tenant_section(const Draft& draft) {
  std::string text = "\ntenant:\n";
  if (draft.tenant_table) {
    text += fmt::format("  table: {}\n", format_yaml_scalar(draft.tenant_table->display()));
  }
  if (!draft.tenant_column.empty()) {
    std::vector<std::string> names;
    for (const QualifiedName& table : draft.by_column) {
      names.push_back(table.display());
    }
    text += format_comment_line(
        fmt::format("{}; found in {}", draft.tenant_column_reason, format_name_sample(names)));
    text += fmt::format("  column: {}\n", format_yaml_name(draft.tenant_column));
  }
  return text;
}

std::string format_read_only_comment(const Draft& draft) {
  std::string text;
  const auto add_list = [&](const std::string& heading, const std::vector<std::string>& tables) {
    text += tables.empty() ? "" : format_comment_line(heading);
    for (const std::string& table : tables) {
      text += format_comment_line("  " + table);
    }
  };
  add_list("Read-only on every shard but home, where the application must write them:",
           draft.read_only_tables);
  add_list("Rows with no tenant are read-only on every shard but home:",
           draft.partly_read_only_tables);
  return text.empty() ? text : text + "\n";
}

std::string format_sequence_families(const Draft& draft) {
  std::string text = draft.sequence_families.empty() ? "" : "  per_tenant:\n";
  for (const auto& [entry, is_decided] : draft.sequence_families) {
    text += fmt::format(
        "  {}    {}- {}\n",
        format_comment_line(is_decided ? "a trigger of the tenant table creates one for each tenant"
                                       : "UNDECIDED: one for each tenant, if the end of each name "
                                         "is a tenant; otherwise list a pattern under keep"),
        is_decided ? "" : "# ", format_yaml_scalar(format_per_tenant_pattern(entry.name)));
  }
  return text;
}

std::string format_sequence_guesses(const Draft& draft) {
  std::string text = format_sequence_families(draft);
  for (const SequenceStrategy strategy :
       {SequenceStrategy::keep, SequenceStrategy::space, SequenceStrategy::range}) {
    std::string entries;
    for (const SequenceGuess& guess : draft.sequences) {
      if (guess.rule.strategy == strategy) {
        entries +=
            fmt::format("  {}    {}- {}\n",
                        format_comment_line((guess.decided ? "" : "UNDECIDED: ") + guess.reason),
                        guess.decided ? "" : "# ", format_sequence_rule(guess.rule));
      }
    }
    if (!entries.empty()) {
      text += fmt::format("  {}:\n{}", to_string(strategy), entries);
    }
  }
  return text.empty() ? text : "\nsequences:\n" + text;
}

std::string format_accept_section(const Draft& draft) {
  if (draft.unique_per_shard.empty() && draft.undecided_constraints.empty()) {
    return {};
  }
  std::string text =
      "\naccept:\n" +
      format_comment_line(
          "These will hold within each shard only, so two shards can have the same value.") +
      format_comment_line(
          "Remove one that must hold everywhere, and `check` will refuse to go on.") +
      "  unique_per_shard:\n";
  for (const auto& [name, reason] : draft.undecided_constraints) {
    text += fmt::format("  {}    # - {}\n", format_comment_line("UNDECIDED: " + reason),
                        format_yaml_scalar(name));
  }
  for (const std::string& name : draft.unique_per_shard) {
    text += fmt::format("    - {}\n", format_yaml_scalar(name));
  }
  return text;
}

}  // namespace

DraftedShard draft_shard(const Endpoint& endpoint) {
  if (!is_shard_name(endpoint.name)) {
    throw UsageError(fmt::format("--shard takes NAME=URL, and {}", kShardNameRule));
  }
  const ConnectionOptions options = parse_connection(endpoint);
  if (std::ranges::none_of(options, [](const auto& option) {
        return option.first.ends_with("password") || option.first.ends_with("secret") ||
               option.first.starts_with("scram_");
      })) {
    return {endpoint.name, endpoint.connection};
  }
  std::string variable = endpoint.name + "_URL";
  for (char& letter : variable) {
    const auto code = static_cast<unsigned char>(letter);
    letter = std::isalnum(code) != 0 ? static_cast<char>(std::toupper(code)) : '_';
  }
  return {endpoint.name, "", "PGRESHARD_" + variable};
}

std::string format_draft(const std::vector<DraftedShard>& shards, const Draft& draft) {
  std::string text =
      "# Drafted by `pgreshard init`. Read each guess, then run `pgreshard check`.\n" +
      format_shards_section(shards) + format_tenant_section(draft) +
      (draft.drafted_rules.empty() ? "" : "\ntables:\n") + format_read_only_comment(draft);
  for (const bool decided : {false, true}) {
    for (const auto& [name, guess] : draft.drafted_rules) {
      text += guess.decided == decided ? format_drafted_rule(guess) : "";
    }
  }
  return text + format_sequence_guesses(draft) + format_accept_section(draft);
}

}  // namespace pgreshard

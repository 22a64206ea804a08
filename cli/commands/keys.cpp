#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/output/output.hpp"
#include "cli/output/terminal.hpp"
#include "cli/sampling_options.hpp"
#include "core/util/sql_text.hpp"
#include "planner/check_context.hpp"
#include "planner/keys/key_comparison.hpp"

namespace pgreshard {
namespace {

using TextRows = std::vector<std::vector<std::string>>;

std::string format_fraction(std::optional<double> share) {
  return share ? fmt::format("{:.1f}%", *share * 100) : "-";
}

std::string format_statement_fit(const std::optional<StatementFit>& fit) {
  if (!fit) {
    return "unknown";
  }
  if (fit->reach != StatementFit::Reach::one_shard) {
    return fit->reach == StatementFit::Reach::every_shard ? "all" : "uncovered";
  }
  return !fit->sorts_by_index ? "one" : *fit->sorts_by_index ? "one, index order" : "one, sorts";
}

std::string format_keys_table(const KeyComparison& comparison, int shards) {
  TextRows rows{{"KEY", "VALUES", "NULL", "TOP ROWS", "TOP WRITES", "SKEW", "AT BEST", "RISES",
                 "TABLES", "UNIQUE", "ONE SHARD"}};
  std::string notes = fmt::format(
      "TOP is the largest value's share. SKEW is the fullest of {} shards over the mean, if values "
      "are hashed.\n",
      shards);
  for (const KeyReport& key : comparison.keys) {
    const auto part = [](std::size_t count, std::size_t all) {
      return all == 0 ? "-" : fmt::format("{}/{}", count, all);
    };
    const auto on_one_shard = std::ranges::count_if(key.statements, [](const auto& fit) {
      return fit && fit->reach == StatementFit::Reach::one_shard;
    });
    const KeySpread& spread = key.spread;
    rows.push_back({format_display_name(key.column),
                    fmt::format("{}{}", spread.values, spread.is_sampled ? "+" : ""),
                    format_fraction(spread.null_share), format_fraction(spread.largest_share),
                    format_fraction(key.largest_write_share),
                    fmt::format("{:.2f}", spread.hashed_skew),
                    fmt::format("{:.2f}", spread.least_skew), spread.rises ? "yes" : "no",
                    part(key.tables.size(), key.tables.size() + key.other_tables.size()),
                    part(key.constraints - key.per_shard_constraints.size(), key.constraints),
                    part(static_cast<std::size_t>(on_one_shard), key.statements.size())});
    for (const auto& [what, names] :
         {std::pair("does not cover", &key.other_tables),
          std::pair("would enforce on each shard only", &key.per_shard_constraints)}) {
      if (!names->empty()) {
        notes += fmt::format("{} {}: {}\n", format_display_name(key.column), what,
                             format_name_sample(*names));
      }
    }
  }
  return format_table(rows) + notes;
}

std::string truncate_statement(const std::string& statement) {
  constexpr std::size_t kMaxLength = 70;
  std::string text;
  for (const char letter : statement) {
    const bool continues_a_letter = (static_cast<unsigned char>(letter) & 0xC0U) == 0x80U;
    if (text.size() >= kMaxLength && !continues_a_letter) {
      return text + "...";
    }
    const bool is_space = std::string_view(" \t\r\n").contains(letter);
    if (!is_space || !text.ends_with(' ')) {
      text += is_space ? ' ' : letter;
    }
  }
  return text;
}

std::string format_statements_table(const KeyComparison& comparison) {
  if (!comparison.top.unavailable_reason.empty()) {
    return fmt::format("No statements were compared: {}.\n", comparison.top.unavailable_reason);
  }
  TextRows rows{{"TIME", "CALLS"}};
  for (const KeyReport& key : comparison.keys) {
    rows.front().push_back(format_display_name(key.column));
  }
  rows.front().emplace_back("STATEMENT");
  for (std::size_t i = 0; i < comparison.top.statements.size(); ++i) {
    const TopStatement& statement = comparison.top.statements[i];
    rows.push_back({format_duration(std::chrono::duration<double, std::milli>(statement.total_ms)),
                    std::to_string(statement.calls)});
    for (const KeyReport& key : comparison.keys) {
      rows.back().push_back(format_statement_fit(key.statements[i]));
    }
    rows.back().push_back(truncate_statement(statement.text));
  }
  return "The shards that each of the top statements would reach:\n" + format_table(rows);
}

template <typename Value>
nlohmann::json serialize_optional(const std::optional<Value>& value) {
  return value ? nlohmann::json(*value) : nlohmann::json();
}

nlohmann::json serialize_key_report(const KeyReport& key, const TopStatements& top) {
  nlohmann::json json{{"column", key.column},
                      {"values", key.spread.values},
                      {"sampled", key.spread.is_sampled},
                      {"null_share", key.spread.null_share},
                      {"largest_row_share", key.spread.largest_share},
                      {"largest_write_share", serialize_optional(key.largest_write_share)},
                      {"hashed_skew", key.spread.hashed_skew},
                      {"least_skew", key.spread.least_skew},
                      {"rises_with_time", key.spread.rises},
                      {"tables", key.tables},
                      {"other_tables", key.other_tables},
                      {"unique_constraints", key.constraints},
                      {"unique_per_shard", key.per_shard_constraints},
                      {"statements", nlohmann::json::array()}};
  for (std::size_t i = 0; i < top.statements.size(); ++i) {
    const TopStatement& statement = top.statements[i];
    const std::optional<StatementFit>& fit = key.statements[i];
    const std::string reach = format_statement_fit(fit);
    json["statements"].push_back(
        {{"text", statement.text},
         {"calls", statement.calls},
         {"total_ms", statement.total_ms},
         {"shards", reach.substr(0, reach.find(','))},
         {"index_order", serialize_optional(fit ? fit->sorts_by_index : std::nullopt)},
         {"error", fit ? nlohmann::json() : nlohmann::json(statement.error)}});
  }
  return json;
}

class KeysCommand : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"keys", "Compare candidate partition keys on the real data",
            "pgreshard keys account_id user_id --source postgresql://db0/shop"};
  }

  std::vector<Option> options() override {
    return {{"COLUMN", "The candidates (default: the likeliest)", &request_.columns},
            {"--source", "The database (default: home, from the configuration)", &source_},
            {"--shards", "How many shards to work the skew out for (default: 4)", &request_.shards},
            {"--top", "How many statements to compare (default: 20)", &top_},
            sampling_.make_exact_option(),
            sampling_.make_writes_option()};
  }

  ExitCode run(const Invocation& invocation) override {
    if (request_.shards < 1 || top_ < 1) {
      throw UsageError("--shards and --top take a number of at least 1");
    }
    request_.statements = static_cast<std::size_t>(top_);
    request_.sample_bytes = sampling_.request().sample_bytes;
    request_.sample_writes = sampling_.request().sample_writes;
    show_progress({.activity = "comparing the keys"});
    const KeyComparison comparison = compare_keys(database(invocation), request_);
    nlohmann::json json{{"shards", request_.shards},
                        {"statements_note", comparison.top.unavailable_reason}};
    for (const KeyReport& key : comparison.keys) {
      json["keys"].push_back(serialize_key_report(key, comparison.top));
    }
    invocation.print(json, format_keys_table(comparison, request_.shards) + "\n" +
                               format_statements_table(comparison));
    return ExitCode::done;
  }

 private:
  [[nodiscard]] Endpoint database(const Invocation& invocation) const {
    return source_.empty() ? Endpoint(invocation.load_config().default_home())
                           : Endpoint{"the source", source_};
  }

  KeyRequest request_;
  std::string source_;
  int top_ = 20;
  SamplingOptions sampling_;
};

const RegisterCommand<KeysCommand> kKeys;

}  // namespace
}  // namespace pgreshard

#include "cli/output/verify_output.hpp"

#include <fmt/format.h>

#include <ctime>
#include <map>
#include <nlohmann/json.hpp>

#include "cli/output/output.hpp"

namespace pgreshard {
namespace {

using nlohmann::json;

json serialize_nullable(const std::optional<std::string>& value) {
  return value ? json(*value) : json(nullptr);
}

json serialize_difference(const TableDifferences& table, const NamedDifference& row,
                          bool with_values) {
  json entry{
      {"kind", get_kind_name(row.kind)}, {"key", json::object()}, {"columns", json::array()}};
  for (std::size_t i = 0; i < row.key.size(); ++i) {
    entry["key"][table.key_columns.at(i)] = serialize_nullable(row.key[i]);
  }
  for (const ColumnDifference& column : row.columns) {
    entry["columns"].push_back(column.name);
    if (with_values) {
      entry["values"][column.name] = {{"owner", serialize_nullable(column.original)},
                                      {"copy", serialize_nullable(column.copy)}};
    }
  }
  return entry;
}

json serialize_entries(const std::vector<VerifyReport::Entry>& entries) {
  json list = json::array();
  for (const VerifyReport::Entry& entry : entries) {
    list.push_back({{"part", entry.part}, {"detail", entry.text}});
  }
  return list;
}

std::string format_entries(std::string_view heading,
                           const std::vector<VerifyReport::Entry>& entries) {
  std::vector<std::vector<std::string>> rows;
  rows.reserve(entries.size());
  for (const VerifyReport::Entry& entry : entries) {
    rows.push_back({"  " + entry.part, entry.text});
  }
  return entries.empty() ? "" : fmt::format("{}:\n{}", heading, format_table(rows));
}

std::string format_gauge_heading(std::string_view name, std::string_view help) {
  return fmt::format("# HELP pgreshard_verify_{0} {1}\n# TYPE pgreshard_verify_{0} gauge\n", name,
                     help);
}

template <typename Number>
std::string format_verify_gauge(std::string_view name, std::string_view help, Number value) {
  return fmt::format("{}pgreshard_verify_{} {}\n", format_gauge_heading(name, help), name, value);
}

}  // namespace

std::string format_verification(const VerifyReport& report) {
  const std::map<std::string, std::string> verdicts{
      {"clean", "Nothing was found."},
      {"problems", "Problems were found."},
      {"incomplete", "Nothing was found so far, but the verification is not complete."}};
  return format_entries("Compared", report.compared) +
         format_entries("Not compared", report.not_compared) +
         (report.repaired_rows > 0 ? fmt::format("Repaired {} rows.\n", report.repaired_rows)
                                   : "") +
         format_problems(report.problems) + verdicts.at(report.result());
}

json serialize_verification(const VerifyReport& report, bool with_values) {
  json differences = json::array();
  for (const auto& copy : report.differences) {
    for (const auto& [name, table] : copy.rows.tables()) {
      json examples = json::array();
      for (const NamedDifference& row : table.examples) {
        examples.push_back(serialize_difference(table, row, with_values));
      }
      differences.push_back({{"move", copy.move.value},
                             {"shard", copy.shard},
                             {"table", name},
                             {"missing", table.missing},
                             {"extra", table.extra},
                             {"changed", table.changed},
                             {"examples", examples}});
    }
  }
  return {{"result", report.result()},
          {"compared", serialize_entries(report.compared)},
          {"not_compared", serialize_entries(report.not_compared)},
          {"rows", report.rows},
          {"repaired_rows", report.repaired_rows},
          {"problems", serialize_problems(report.problems)},
          {"differences", differences}};
}

std::string format_verification_history(const json& history) {
  std::vector<std::vector<std::string>> rows{{"FINISHED", "TOOK", "OF", "RESULT"}};
  for (const json& run : history) {
    const Tenants tenants = parse_tenants_json(run.at("tenants"));
    rows.push_back({run.at("finished_at").get<std::string>(),
                    format_duration(std::chrono::duration<double>(run.at("seconds").get<double>())),
                    tenants.empty() ? "the fleet" : describe(tenants),
                    run.at("result").get<std::string>()});
  }
  return format_table(rows);
}

std::string format_verification_metrics(const VerifyReport& report, double seconds,
                                        std::int64_t last_clean) {
  std::string text = format_gauge_heading("result", "1 for the result of the last run.");
  for (const std::string_view result : {"clean", "problems", "incomplete"}) {
    text += fmt::format("pgreshard_verify_result{{result=\"{}\"}} {}\n", result,
                        report.result() == result ? 1 : 0);
  }
  std::map<std::string, int> errors;
  for (const Problem& problem : report.problems) {
    errors[problem.get_check()] += problem.severity == Problem::Severity::error ? 1 : 0;
  }
  text += format_gauge_heading("problems", "Errors that the last run listed.");
  for (const auto& [check, count] : errors) {
    text += fmt::format("pgreshard_verify_problems{{check=\"{}\"}} {}\n", check, count);
  }
  std::int64_t differing = 0;
  for (const auto& copy : report.differences) {
    differing += copy.rows.rows();
  }
  text += format_verify_gauge("compared_rows", "Rows compared with a second copy.", report.rows) +
          format_verify_gauge("differing_rows", "Rows that differ.", differing) +
          format_verify_gauge("parts_not_compared", "Parts left out.", report.not_compared.size()) +
          format_verify_gauge("duration_seconds", "How long the last run took.", seconds) +
          format_verify_gauge("last_run_timestamp_seconds", "When it ended.", std::time(nullptr));
  if (last_clean > 0) {
    text += format_verify_gauge("last_clean_timestamp_seconds", "When a run was last clean.",
                                last_clean);
  }
  return text;
}

}  // namespace pgreshard

#include "operations/migrate/command_analysis.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <filesystem>

#include "core/util/system/replace_file.hpp"

namespace pgreshard {
namespace {

constexpr std::uintmax_t kMaxInputFileSize = 64 * kMegabyte;

std::vector<std::string> split_sql_words(const std::string& sql) {
  std::vector<std::string> words;
  boost::split(
      words, boost::to_lower_copy(sql),
      [](unsigned char character) {
        return character < 0x80 && std::isalnum(character) == 0 && character != '_';
      },
      boost::token_compress_on);
  std::erase(words, "");
  return words;
}

bool is_psql_path(const std::string& path) {
  return path == "psql" || path.ends_with("/psql");
}

bool is_output_file_option(const std::string& argument) {
  return argument.starts_with("-o") || argument.starts_with("-L") ||
         argument.starts_with("--output") || argument.starts_with("--log");
}

struct PsqlOptions {
  bool has_single_transaction = false;
  int command_count = 0;
  int file_count = 0;
};

// Each returns whether the next argument is the value of `argument`.
bool parse_long_psql_option(const std::string& argument, PsqlOptions& options) {
  options.has_single_transaction |= argument == "--single-transaction";
  options.command_count += argument.starts_with("--co") ? 1 : 0;
  options.file_count += argument.starts_with("--fil") ? 1 : 0;
  return argument == "--command" || argument == "--file";
}

bool parse_short_psql_options(const std::string& argument, PsqlOptions& options) {
  // In a group such as "-X1c", the first option that takes a value is the last.
  const std::size_t last = argument.find_first_of("cdfFhLopPRTUv");
  options.has_single_transaction |= argument.find('1') < last;
  if (last == std::string::npos) {
    return false;
  }
  options.command_count += argument[last] == 'c' ? 1 : 0;
  options.file_count += argument[last] == 'f' ? 1 : 0;
  return last + 1 == argument.size();
}

PsqlOptions parse_psql_options(const CommandLine& command) {
  PsqlOptions options;
  bool is_value = false;
  for (const std::string& argument : command) {
    if (is_value || !argument.starts_with('-')) {
      is_value = false;
    } else if (argument.starts_with("--")) {
      is_value = parse_long_psql_option(argument, options);
    } else {
      is_value = parse_short_psql_options(argument, options);
    }
  }
  return options;
}

// Whether `sql` may end its transaction, or run statements that it does not show.
bool may_commit_midway(const std::string& sql) {
  const std::vector<std::string> words = split_sql_words(sql);
  return sql.contains("\\i") || sql.contains("\\c") ||
         std::ranges::any_of(words, [](const std::string& word) {
           return word == "commit" || word == "concurrently" || word == "call";
         });
}

}  // namespace

std::string read_command_inputs(const CommandLine& command) {
  std::string inputs;
  bool is_output_file = false;
  for (const std::string& argument : command) {
    // The command itself changes its output files.
    if (std::exchange(is_output_file, argument == "-o" || argument == "-L" ||
                                          argument == "--output" || argument == "--log-file") ||
        is_output_file_option(argument)) {
      continue;
    }
    // "FILE", "--file=FILE" or "-fFILE".
    for (const std::string& path : std::set{
             argument, argument.substr(argument.find('=') + 1),
             argument.starts_with('-') ? argument.substr(std::min(2UZ, argument.size())) : ""}) {
      std::error_code error;
      if (std::filesystem::is_regular_file(path, error) && access(path.c_str(), R_OK) == 0 &&
          std::filesystem::file_size(path, error) <= kMaxInputFileSize) {
        const std::string text = read_file_text(path);
        inputs += text.contains('\0') ? "" : text + '\n';
      }
    }
  }
  return inputs;
}

CommandKind classify_command(const CommandLine& command) {
  const std::string arguments = fmt::format("{}\n", fmt::join(command, "\n"));
  if (!is_psql_path(command.front())) {
    std::vector<std::string> words;
    boost::split(words, arguments + read_command_inputs(command),
                 boost::is_any_of(" \t\n;&|()<>`'\"="), boost::token_compress_on);
    return std::ranges::any_of(words, is_psql_path) ? CommandKind::psql_non_atomic
                                                    : CommandKind::tool;
  }
  const PsqlOptions options = parse_psql_options(command);
  const bool has_one_transaction =
      options.has_single_transaction || (options.command_count == 1 && options.file_count == 0);
  // The first argument may be a wrapper script, as on Debian.
  const std::string inputs = read_command_inputs({command.begin() + 1, command.end()});
  return has_one_transaction && !may_commit_midway(arguments + inputs)
             ? CommandKind::psql_atomic
             : CommandKind::psql_non_atomic;
}

bool inserts_into_ledger(const std::string& sql, const TenancyConfig& tenancy) {
  const std::vector<std::string> words = split_sql_words(sql);
  return std::ranges::any_of(tenancy.tables, [&](const TableRule& rule) {
    return rule.role == TableRole::seed &&
           std::ranges::contains_subrange(words, split_sql_words("into " + rule.table.name.name));
  });
}

bool may_alter_columns(const std::string& sql, const std::set<std::string>& columns) {
  std::vector<std::string> words = split_sql_words(sql);
  std::erase_if(words, [](const std::string& word) {
    return word == "column" || word == "if" || word == "exists";
  });
  const auto contains_phrase = [&](const std::string& phrase) {
    return std::ranges::contains_subrange(words, split_sql_words(phrase));
  };
  return std::ranges::any_of(columns, [&](const std::string& column) {
    return contains_phrase("drop " + column) || contains_phrase("alter " + column + " type") ||
           contains_phrase("alter " + column + " set data type");
  });
}

}  // namespace pgreshard

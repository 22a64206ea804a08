#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/journal.hpp"
#include "cli/output/output.hpp"
#include "cli/output/terminal.hpp"
#include "cli/signals.hpp"
#include "core/config/rules/rule_document.hpp"
#include "core/util/spelling.hpp"
#include "cutover/protocol/watchdog_process.hpp"
#include "mover/lease/progress.hpp"
#include "mover/monitors/publication_monitor.hpp"

namespace pgreshard {
namespace {

void add_options(CLI::App& app, const std::vector<Option>& options) {
  for (const Option& option : options) {
    std::visit(
        [&](auto* value) {
          if constexpr (std::is_same_v<decltype(value), bool*>) {
            app.add_flag(option.name, *value, option.help);
          } else {
            app.add_option(option.name, *value, option.help)->required(option.required);
          }
        },
        option.value);
  }
}

bool is_dry_run(Command& command) {
  return std::ranges::any_of(command.options(), [](const Option& option) {
    return option.name == "--dry-run" && *std::get<bool*>(option.value);
  });
}

bool modifies_database(Command& command) {
  return std::ranges::contains(command.options(), "--dry-run", &Option::name) &&
         !is_dry_run(command);
}

void print_error_json(const std::string& message, const std::exception& error) {
  const Problems problems = get_problems(error);
  print_result(format_json({{"error", message},
                            {"code", problems.front().code},
                            {"retryable", is_retryable(error)},
                            {"problems", serialize_problems(problems)}}));
}

ExitCode get_exit_code(const std::exception& error) {
  if (dynamic_cast<const UsageError*>(&error) != nullptr) {
    return ExitCode::wrong_usage;
  }
  return is_retryable(error) ? ExitCode::unfinished : ExitCode::problem_found;
}

ExitCode run_command(Command& command, const Invocation& invocation) {
  try {
    std::optional<PublicationMonitor> monitor;
    if (command.may_replicate() && !is_dry_run(command)) {
      monitor.emplace(invocation.load_file_config());
    }
    return command.run(invocation);
  } catch (const std::exception& error) {
    std::string message = describe(get_problems(error));
    if (is_retryable(error) && modifies_database(command)) {
      message += "\nNothing is lost. The same command continues from here.";
    }
    clear_progress();
    spdlog::error("{}", message);
    if (invocation.json) {
      print_error_json(message, error);
    }
    return get_exit_code(error);
  }
}

// The parser's errors quote the arguments, and the values of those of the form --name=value.
std::string redact_passwords(std::string message, const std::vector<std::string>& arguments) {
  for (const std::string& argument : arguments) {
    if (may_contain_password(argument)) {
      const std::size_t value = argument.starts_with("--") ? argument.find('=') + 1 : 0;
      boost::replace_all(message, argument.substr(value), "(hidden)");
    }
  }
  return message;
}

ExitCode report_bad_usage(const CLI::App& app, const CLI::ParseError& error,
                          const std::vector<std::string>& arguments) {
  if (error.get_exit_code() == 0) {
    app.exit(error);
    return ExitCode::done;
  }
  const std::string message = redact_passwords(error.what(), arguments);
  // The parser may have stopped before it came to this option.
  if (std::ranges::contains(arguments, "--json")) {
    print_error_json(message, UsageError(message));
  }
  if (!app.get_subcommands().empty()) {
    app.exit(CLI::ParseError(message, error.get_exit_code()));
    return ExitCode::wrong_usage;
  }
  std::vector<std::string> names;
  for (const auto& command : commands()) {
    names.push_back(command->help().name);
  }
  const std::vector<std::string> unknown = app.remaining();
  if (unknown.empty()) {
    fmt::print(stderr, "{}", app.help());
  } else {
    fmt::print(stderr, "There is no command \"{}\"; the nearest is {}. --help lists them all.\n",
               redact_passwords(unknown.front(), arguments),
               find_nearest_name(unknown.front(), names));
  }
  return ExitCode::wrong_usage;
}

ExitCode run_program(int argc, char** argv) {
  if (argc == 2 && argv[1] == kWatchdogArgument) {
    run_watchdog(parse_config_source);
    return ExitCode::done;
  }
  install_stop_handlers();
  const char* configured = std::getenv("PGRESHARD_CONFIG");
  Invocation invocation{configured == nullptr ? "pgreshard.yaml" : configured};

  CLI::App app("Moves tenants between live PostgreSQL databases.", "pgreshard");
  app.set_version_flag("--version", "pgreshard " PGRESHARD_VERSION);
  app.require_subcommand(1, 1);
  app.footer(
      "Start with init, check, install and move. `pgreshard COMMAND --help` has an example.");
  add_options(app, invocation.options());
  std::sort(commands().begin(), commands().end(), [](const auto& left, const auto& right) {
    return left->help().name < right->help().name;
  });
  Command* chosen = nullptr;
  for (const auto& command : commands()) {
    const Command::Help help = command->help();
    CLI::App& subcommand = *app.add_subcommand(help.name, help.summary);
    subcommand.footer("Example:\n  " + help.example);
    subcommand.callback([&chosen, &command] { chosen = command.get(); });
    add_options(subcommand, command->options());
    add_options(subcommand, invocation.options());
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return report_bad_usage(app, error, {argv + 1, argv + argc});
  }
  start_logging(invocation.log_json);
  set_progress_display(show_progress);
  if (modifies_database(*chosen) || chosen->may_replicate()) {
    install_broken_pipe_handler();
  }
  if (!modifies_database(*chosen)) {
    return run_command(*chosen, invocation);
  }
  JournalEntry entry(invocation, {argv + 1, argv + argc});
  const ExitCode code = run_command(*chosen, invocation);
  entry.finish(code);
  return code;
}

}  // namespace
}  // namespace pgreshard

int main(int argc, char** argv) {
  try {
    return static_cast<int>(pgreshard::run_program(argc, argv));
  } catch (const std::exception& error) {
    pgreshard::write_to_stderr(fmt::format("{}\n", error.what()));
    return static_cast<int>(pgreshard::get_exit_code(error));
  }
}

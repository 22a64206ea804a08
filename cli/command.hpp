#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <variant>
#include <vector>

#include "core/config/config.hpp"

namespace pgreshard {

enum class ExitCode { done = 0, problem_found = 1, wrong_usage = 2, unfinished = 3 };

// Named "--to", "-o,--output" or, for a positional argument, "TENANT". A bool is a flag.
struct Option {
  std::string name;
  std::string help;
  std::variant<bool*, int*, std::string*, std::vector<std::string>*> value;
  bool required = false;

  [[nodiscard]] bool is_flag() const { return std::holds_alternative<bool*>(value); }
  // Such as "-o" and "--output"; none for a positional argument.
  [[nodiscard]] std::vector<std::string> switches() const;
};

// The options that every command takes.
struct Invocation {
  std::string config_path;
  bool json = false;
  bool log_json = false;
  mutable std::optional<Config> config;  // read once, because the path may be a pipe

  std::vector<Option> options();
  // The file, with the published rules and shards. Connects to the directory, and logs a warning if
  // the file's rules differ.
  [[nodiscard]] Config load_config() const;
  // The file alone.
  [[nodiscard]] Config load_file_config() const;
  // Prints a command's result: `data` with --json, otherwise `text`.
  void print(const nlohmann::json& data, const std::string& text) const;
};

// A subcommand. Its file defines one, and names it in a RegisterCommand at namespace scope.
// Exceptions become messages and exit codes: see core/util/errors.hpp.
class Command {
 public:
  struct Help {
    std::string name;
    std::string summary;
    std::string example;
  };

  virtual ~Command() = default;
  [[nodiscard]] virtual Help help() const = 0;
  // Each option points to the member that holds its default and receives its value.
  virtual std::vector<Option> options() { return {}; }
  // Whether it may create a publication or read through one, and so needs a PublicationMonitor.
  [[nodiscard]] virtual bool may_replicate() const { return false; }
  virtual ExitCode run(const Invocation& invocation) = 0;
};

class ReplicatingCommand : public Command {
 public:
  [[nodiscard]] bool may_replicate() const final { return true; }
};

std::vector<std::unique_ptr<Command>>& commands();

template <typename Kind>
struct RegisterCommand {
  RegisterCommand() { commands().push_back(std::make_unique<Kind>()); }
};

// Marks a command that changes a database: without the flag, its run goes into the history.
inline Option make_dry_run_option(bool& value) {
  return {"--dry-run", "Print what would be done, with its locks, and write nothing", &value};
}

}  // namespace pgreshard

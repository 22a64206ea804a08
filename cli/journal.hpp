#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.hpp"

namespace pgreshard {

bool may_contain_password(const std::string& argument);

// A command's entry in the history. It is written first, so that a killed command leaves one too.
// A command runs even if its entry cannot be written.
class JournalEntry {
 public:
  // Redacts the `arguments` that may be connection strings.
  JournalEntry(const Invocation& invocation, std::vector<std::string> arguments);

  void finish(ExitCode code);

 private:
  void write(std::optional<ExitCode> code);

  const Invocation& invocation_;
  std::vector<std::string> arguments_;
  std::optional<std::int64_t> id_;
};

// Entries of read_history() as a table.
std::string format_history(const nlohmann::json& entries);
// "move 7, tenant 42: hold", or "pgreshard abort 42 (exit code 0)"
std::string format_history_event(const nlohmann::json& entry);

}  // namespace pgreshard

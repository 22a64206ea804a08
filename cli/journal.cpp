#include "cli/journal.hpp"

#include <pwd.h>
#include <spdlog/spdlog.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "cli/output/output.hpp"
#include "core/directory/history.hpp"
#include "core/postgres/errors.hpp"

namespace pgreshard {
namespace {

std::string describe_current_user() {
  const passwd* account = getpwuid(getuid());
  const std::string name = account == nullptr ? std::to_string(getuid()) : account->pw_name;
  const char* sudoer = std::getenv("SUDO_USER");
  utsname host{};
  uname(&host);
  return fmt::format("{}{}@{}, pid {}", sudoer == nullptr ? "" : fmt::format("{} as ", sudoer),
                     name, &host.nodename[0], getpid());
}

}  // namespace

bool may_contain_password(const std::string& argument) {
  return argument.contains("://") || argument.contains("password");
}

JournalEntry::JournalEntry(const Invocation& invocation, std::vector<std::string> arguments)
    : invocation_(invocation), arguments_(std::move(arguments)) {
  std::replace_if(arguments_.begin(), arguments_.end(), may_contain_password, "(hidden)");
  write(std::nullopt);
}

void JournalEntry::finish(ExitCode code) {
  // The first install creates the history table, so its entry can be written only at the end.
  if (id_ || code == ExitCode::done) {
    write(code);
  }
}

void JournalEntry::write(std::optional<ExitCode> code) {
  try {
    const Config config = invocation_.load_file_config();
    Directory directory(config);
    if (!directory.find_installation()) {
      return;
    }
    if (!id_) {
      id_ = record_command(directory, describe_current_user(), arguments_);
    }
    if (code) {
      record_exit_code(directory, *id_, static_cast<int>(*code));
    }
  } catch (const SqlError& error) {
    spdlog::warn("this command is missing from the history: {}", error.what());
  } catch (const std::runtime_error& error) {
    spdlog::debug("the command itself will report this: {}", error.what());
  }
}

std::string format_history_event(const nlohmann::json& entry) {
  if (entry.contains("move")) {
    const Tenants tenants = parse_tenants_json(entry.at("tenants"));
    return fmt::format("move {}, {}: {}", entry.at("move").get<std::int64_t>(), describe(tenants),
                       entry.at("stage").get<std::string>());
  }
  constexpr std::ptrdiff_t kWordsAtEachEnd = 6;
  std::vector<std::string> words = entry.at("command");
  if (std::ssize(words) > 3 * kWordsAtEachEnd) {
    *words.erase(words.begin() + kWordsAtEachEnd, words.end() - kWordsAtEachEnd - 1) = "...";
  }
  return fmt::format("pgreshard {} ({})", fmt::join(words, " "),
                     entry.contains("exit_code")
                         ? fmt::format("exit code {}", entry.at("exit_code").get<int>())
                         : "running, or killed");
}

std::string format_history(const nlohmann::json& entries) {
  std::vector<std::vector<std::string>> rows{{"WHEN", "WHO", "WHAT"}};
  for (const nlohmann::json& entry : entries) {
    rows.push_back({entry.at("at"), entry.at("who"), format_history_event(entry)});
  }
  return entries.empty() ? "The history has no such entry." : format_table(rows);
}

}  // namespace pgreshard

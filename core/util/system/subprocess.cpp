#include "core/util/system/subprocess.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <boost/process/args.hpp>
#include <boost/process/child.hpp>
#include <boost/process/env.hpp>
#include <boost/process/environment.hpp>
#include <boost/process/exe.hpp>
#include <boost/process/group.hpp>
#include <boost/process/io.hpp>
#include <boost/process/pipe.hpp>
#include <boost/process/search_path.hpp>
#include <optional>

#include "core/postgres/connection/connection_string.hpp"
#include "core/util/errors.hpp"
#include "core/util/system/interrupt.hpp"

namespace pgreshard {
namespace {

namespace process = boost::process;

bool is_connection_string(const std::string& value) {
  try {
    return !parse_connection({"", value}).empty();
  } catch (const UsageError&) {
    return value.starts_with("postgres") && value.contains("://");
  }
}

// A member of `group` that kills the group once its input ends, which happens when this process
// dies. PR_SET_PDEATHSIG would not reach the program's own children.
class GroupKiller {
 public:
  explicit GroupKiller(process::group& group)
      : input_(open_pipe()),
        child_(process::exe = "/bin/sh", process::args = CommandLine{"-c", "read _; kill -9 0"},
               (process::std_in < input_), group) {}
  ~GroupKiller() {
    std::error_code ignored;
    kill(child_.id(), SIGKILL);
    child_.wait(ignored);
  }
  GroupKiller(const GroupKiller&) = delete;
  GroupKiller& operator=(const GroupKiller&) = delete;

 private:
  static process::pipe open_pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot create a pipe");
    }
    return process::pipe(ends[0], ends[1]);
  }

  process::pipe input_;
  process::child child_;
};

}  // namespace

Environment get_environment_without_secrets() {
  Environment kept;
  for (const auto& variable : boost::this_process::environment()) {
    if (variable.get_name() != "PGPASSWORD" && !is_connection_string(variable.to_string())) {
      kept[variable.get_name()] = variable.to_string();
    }
  }
  return kept;
}

void run_external(const CommandLine& command, const Environment& environment, Duration timeout,
                  OnParentDeath on_parent_death) {
  const std::string& name = command.front();
  const std::string path = !name.contains('/') ? process::search_path(name).string() : name;
  process::environment variables;
  for (const auto& [variable, value] : environment) {
    variables.set(variable, value);
  }
  std::error_code error;
  process::group family;
  std::optional<GroupKiller> killer;
  if (on_parent_death == OnParentDeath::kill) {
    killer.emplace(family);
  }
  process::child child(
      process::exe = path, process::args = CommandLine(command.begin() + 1, command.end()),
      variables, (process::std_in < process::null), (process::std_out > stderr), family, error);
  if (error) {
    throw PermanentError("program.cannot-run",
                         fmt::format("cannot run {}: {}", name, error.message()),
                         fmt::format("install {}, or correct its path or PATH", name));
  }
  for (const Deadline deadline = Clock::now() + timeout; child.running();
       sleep_interruptibly(Duration(1))) {
    if (Clock::now() > deadline) {
      throw RetryableError("program.timeout",
                           fmt::format("{} did not end within {}", name, format_duration(timeout)));
    }
  }
  family.detach();
  if (child.native_exit_code() != 0) {
    throw PermanentError("program.failed",
                         fmt::format("{} failed with exit code {}", name, child.exit_code()),
                         "correct what its output above reports, and run the command again");
  }
}

}  // namespace pgreshard

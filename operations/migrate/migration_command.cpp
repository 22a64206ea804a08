#include "operations/migrate/migration_command.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <boost/process.hpp>
#include <boost/process/extend.hpp>
#include <csignal>

#include "core/util/errors.hpp"
#include "core/util/system/interrupt.hpp"

namespace pgreshard {
namespace {

constexpr int kCommandPollMilliseconds = 50;
constexpr std::size_t kMaxOutputLineLength = 65536;

// A tool may print only the message, which the server may translate, or also the detail.
bool is_column_dependency_error(std::string_view line) {
  return line.contains("column used in a trigger definition") ||
         (line.contains("cannot drop column") && line.contains("other objects depend on it")) ||
         line.contains("pgreshard_insert") || line.contains("pgreshard_share_insert");
}

// Copies a child's output to standard error in whole lines.
class OutputForwarder {
 public:
  OutputForwarder(int descriptor, const std::string& prefix)
      : descriptor_(descriptor), prefix_(prefix) {}

  // Returns false if nothing was read.
  bool forward_output(int timeout_milliseconds) {
    pollfd request{descriptor_, POLLIN, 0};
    if (::poll(&request, 1, timeout_milliseconds) <= 0) {
      return false;
    }
    std::array<char, 16384> buffer{};
    const ssize_t length = ::read(descriptor_, buffer.data(), buffer.size());
    for (const char character : std::span(buffer).first(length > 0 ? length : 0)) {
      if (character != '\n') {
        line_ += character;
      }
      if (character == '\n' || line_.size() >= kMaxOutputLineLength) {
        write_line();
      }
    }
    return length > 0;
  }

  void finish_output() {
    while (forward_output(0)) {
      check_interrupt();
    }
    if (!line_.empty()) {
      write_line();
    }
  }

  // Without the exit status.
  [[nodiscard]] const CommandResult& get_result() const { return result_; }

 private:
  void write_line() {
    result_.has_column_dependency_error |= is_column_dependency_error(line_);
    result_.has_replica_identity_error |=
        line_.contains("not have a replica identity and publishes");
    const std::string text = prefix_ + std::exchange(line_, {}) + '\n';
    std::ignore = std::fwrite(text.data(), 1, text.size(), stderr);
  }

  int descriptor_;
  const std::string& prefix_;
  std::string line_;
  CommandResult result_;
};

std::string describe_exit_status(int status) {
  if (WIFSIGNALED(status)) {
    return fmt::format("signal {}", WTERMSIG(status));
  }
  return status == 0 ? "" : fmt::format("exit code {}", WEXITSTATUS(status));
}

boost::process::pipe create_pipe() {
  std::array<int, 2> descriptors{};
  if (pipe2(descriptors.data(), O_CLOEXEC) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot create a pipe");
  }
  return boost::process::pipe(descriptors[0], descriptors[1]);
}

}  // namespace

CommandResult run_migration_command(const CommandLine& command, const Environment& environment,
                                    const std::string& prefix, const std::function<void()>& poll) {
  namespace process = boost::process;
  const std::string& name = command.front();
  const std::string path = name.contains('/') ? name : process::search_path(name).string();
  if (path.empty()) {
    return {fmt::format("{} is not on the PATH", name)};
  }
  process::environment variables;
  for (const auto& [variable, value] : environment) {
    variables.set(variable, value);
  }
  const process::pipe output = create_pipe();
  process::pipe watchdog_input = create_pipe();
  std::error_code error;
  process::group family;
  // If this process dies, the watchdog reads an end of file and kills its process group.
  process::child watchdog(process::exe = "/bin/sh",
                          process::args = CommandLine{"-c", "read -r line || kill -KILL 0"},
                          process::environment(), (process::std_out > process::null),
                          (process::std_err > process::null), family,
                          process::extend::on_exec_setup([&](auto& /*executor*/) {
                            dup2(watchdog_input.native_source(), STDIN_FILENO);
                          }));
  process::child child(
      process::exe = path, process::args = CommandLine(command.begin() + 1, command.end()),
      variables, (process::std_in < process::null), family, error,
      process::extend::on_exec_setup([&](auto& /*executor*/) {
        dup2(output.native_sink(), STDOUT_FILENO);
        dup2(output.native_sink(), STDERR_FILENO);
        prctl(PR_SET_PDEATHSIG, SIGTERM);  // NOLINT(cppcoreguidelines-pro-type-vararg)
      }));
  if (error) {
    return {fmt::format("cannot run {}: {}", name, error.message())};
  }
  OutputForwarder forwarder(output.native_source(), prefix);
  for (Deadline next_poll; child.running(); check_interrupt()) {
    // There is no end of file while this process has the pipe open, so the timeout is short.
    forwarder.forward_output(kCommandPollMilliseconds / 10);
    if (Clock::now() >= next_poll) {
      poll();
      next_poll = Clock::now() + Duration(kCommandPollMilliseconds);
    }
  }
  forwarder.finish_output();
  watchdog_input.write("\n", 1);
  watchdog.wait(error);
  family.detach();
  CommandResult result = forwarder.get_result();
  result.failure = describe_exit_status(child.native_exit_code());
  result.was_killed = WIFSIGNALED(child.native_exit_code());
  return result;
}

}  // namespace pgreshard

#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace pgreshard::test {

using Arguments = std::vector<std::string>;
using Environment = std::map<std::string, std::string>;

/// How a process ended. As in a shell, death by a signal is 128 plus its number.
struct Outcome {
  int code = 0;
  std::string out;
  std::string err;

  [[nodiscard]] nlohmann::json json() const;
  /// The `code` of each error in the JSON output's `problems`.
  [[nodiscard]] std::set<std::string> get_error_codes() const;
  /// Whether the text output reports a problem with this `error_code`.
  [[nodiscard]] bool has_problem(std::string_view error_code) const;
  /// Whether the log has an event whose code is `event`, or starts with `event` and a dot.
  [[nodiscard]] bool has_event(std::string_view event) const;
  /// Whether either stream contains `text`. For names and values; prose has a code.
  [[nodiscard]] bool output_contains(std::string_view text) const;
};
std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

inline constexpr int killed_code = 137;

struct Launch {
  Arguments command;
  /// Added to the test's own environment.
  Environment environment;
  std::filesystem::path directory;
  /// Runs as `nobody` when the tests run as root, which PostgreSQL and PgBouncer refuse.
  bool unprivileged = false;
  /// Sent when the object or the thread that made it ends, however it ends.
  int last_signal = 9;
};

/// A child process with captured output. Waiting throws after `default_timeout`.
class Process {
 public:
  explicit Process(const Launch& launch);
  Process(Process&& other) noexcept;
  Process& operator=(Process&&) = delete;
  ~Process();

  Outcome wait();
  /// Each sends its signal (SIGKILL, SIGINT) and waits for the end.
  Outcome kill();
  Outcome interrupt();

  void freeze();
  /// Returns once the process has stopped itself; throws, with its output, if it ends instead.
  void wait_until_frozen();
  void thaw();
  void signal(int number);

  [[nodiscard]] bool running();
  [[nodiscard]] pid_t id() const { return id_; }
  /// The output so far.
  [[nodiscard]] std::string out() const;
  [[nodiscard]] std::string err() const;
  /// Outcome::has_event for the output so far.
  [[nodiscard]] bool has_event(std::string_view event) const;

 private:
  void poll();

  pid_t id_ = 0;
  int out_;
  int err_;
  int last_signal_;
  bool frozen_ = false;
  std::optional<int> code_;
};

/// Runs to the end, and throws with the output unless the exit code is 0.
Outcome run_checked(const Launch& launch);

/// Lets processes that are launched `unprivileged` write to `path`.
void chown_to_unprivileged(const std::filesystem::path& path);

/// Processes that crashed or drew a sanitizer's report. Any fails the run, whatever its test
/// checks.
int get_crash_count();

}  // namespace pgreshard::test

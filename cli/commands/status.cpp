#include <fmt/chrono.h>

#include <future>
#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/output/output.hpp"
#include "cli/output/reports/mirror_report.hpp"
#include "cli/output/reports/move_report.hpp"
#include "cli/output/reports/shared_row_report.hpp"
#include "cli/output/screen.hpp"
#include "core/directory/rules/published_rules.hpp"
#include "core/postgres/errors.hpp"
#include "core/util/system/interrupt.hpp"
#include "operations/scheduler/health_check.hpp"

namespace pgreshard {
namespace {

class StatusCommand : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"status", "Show the moves, their progress, and what each is waiting for",
            "pgreshard status --check"};
  }

  std::vector<Option> options() override {
    return {{"--watch", "Keep showing it, until Ctrl-C", &watch_},
            {"--check", "Exit 1 if something needs the operator", &check_},
            {"--all", "Also list all the moves that have ended, as --json does", &all_}};
  }

  ExitCode run(const Invocation& invocation) override {
    const Config config = invocation.load_config();
    Directory directory(config);
    if (watch_) {
      print_periodically(invocation, config, directory);
      return ExitCode::done;
    }
    directory.installation();
    const Status status = read_status(directory, probe_shards(config), invocation.json);
    print_result(invocation.json ? status.json()
                                 : status.tables() + format_problems(status.problems));
    return check_ && !status.problems.empty() ? ExitCode::problem_found : ExitCode::done;
  }

 private:
  struct Status {
    MoveReport report;
    Problems problems;
    std::optional<MirrorRecord> mirror;
    SharedRowStatus shared_rows;

    [[nodiscard]] std::string tables() const {
      return report.table() + format_shared_copies_table(shared_rows) + format_mirror_table(mirror);
    }
    [[nodiscard]] std::string json() const {
      return format_json({{"moves", report.json()},
                          {"shared_rows", serialize_shared_copies(shared_rows)},
                          {"mirror", serialize_mirror(mirror)},
                          {"problems", serialize_problems(problems)}});
    }
  };

  Status read_status(Directory& directory, const FleetProbe& probe, bool as_json) const {
    constexpr std::size_t kRecentMoves = 10;
    const std::vector<Move> moves = load_all_moves(directory);
    std::vector<Move> shown = all_ || as_json ? moves : select_current_moves(moves, kRecentMoves);
    // A small terminal truncates the list, so running moves come first.
    if (watch_ && !as_json) {
      shown = sort_by_activity(std::move(shown));
    }
    return {MoveReport(shown, moves), check_health(directory, moves, probe), find_mirror(directory),
            probe.shared_rows};
  }

  // An outage of the directory is shown, and does not end the watch.
  std::string render_frame(Directory& directory, const FleetProbe& probe, bool as_json) const {
    try {
      const Status status = read_status(directory, probe, as_json);
      return as_json ? status.json() : format_problems(status.problems) + status.tables();
    } catch (const ConnectionLost& error) {
      return as_json ? format_json({{"error", error.what()}})
                     : fmt::format("error: {}\n", error.what());
    }
  }

  void print_periodically(const Invocation& invocation, const Config& config,
                          Directory& directory) const {
    FleetProbe last_probe;
    // In the background, so that a shard that hangs does not freeze the screen.
    std::future<FleetProbe> probe;
    while (!stop_requested()) {
      if (!probe.valid()) {
        probe = std::async(std::launch::async,
                           [&config] { return probe_shards(try_load_published_config(config)); });
      } else if (probe.wait_for(Duration(0)) == std::future_status::ready) {
        last_probe = probe.get();
      }
      const std::string text = render_frame(directory, last_probe, invocation.json);
      fmt::print("{}", invocation.json ? text + '\n'
                                       : format_full_screen(fmt::format(
                                             "pgreshard status at {:%T}; Ctrl-C ends it\n\n{}",
                                             fmt::localtime(std::time(nullptr)), text)));
      std::fflush(stdout);
      try {
        sleep_interruptibly(std::chrono::seconds(1));
      } catch (const Interrupted&) {
        return;
      }
    }
  }

  bool watch_ = false;
  bool check_ = false;
  bool all_ = false;
};

const RegisterCommand<StatusCommand> kStatus;

}  // namespace
}  // namespace pgreshard

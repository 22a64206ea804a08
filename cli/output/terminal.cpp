#include "cli/output/terminal.hpp"

#include <fmt/chrono.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <mutex>
#include <nlohmann/json.hpp>

#include "cli/output/output.hpp"
#include "cli/output/screen.hpp"

namespace pgreshard {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";
constexpr auto kProgressLogInterval = std::chrono::seconds(10);

class TerminalSink : public spdlog::sinks::base_sink<std::mutex> {
 public:
  void set_bar(const std::string& bar) {
    const std::scoped_lock lock(mutex_);
    if (bar != bar_) {
      bar_ = bar;
      write_to_stderr(fmt::format("{}{}", kEraseLine, bar_));
    }
  }

 protected:
  void sink_it_(const spdlog::details::log_msg& message) override {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    write_to_stderr(fmt::format("{}{}{}", bar_.empty() ? "" : kEraseLine,
                                style_for_stream(stderr, fmt::to_string(line)), bar_));
  }
  void flush_() override {}

 private:
  std::string bar_;
};

class JsonSink : public spdlog::sinks::base_sink<std::mutex> {
 protected:
  void sink_it_(const spdlog::details::log_msg& message) override {
    const auto since_1970 = std::chrono::floor<Duration>(message.time.time_since_epoch());
    const std::string time =
        fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(message.time), since_1970.count() % 1000);
    write_to_stderr(
        format_json({{"time", time},
                     {"level", fmt::to_string(spdlog::level::to_string_view(message.level))},
                     {"message", fmt::to_string(message.payload)}}) +
        '\n');
  }
  void flush_() override {}
};

bool draws_bars = false;

const std::shared_ptr<TerminalSink>& get_terminal_sink() {
  static const auto sink = std::make_shared<TerminalSink>();
  return sink;
}

std::string format_progress_bar(const MoveProgress& progress) {
  constexpr int kBarWidth = 20;
  std::string line = format_progress(progress);
  if (progress.fraction >= 0) {
    const auto filled = static_cast<std::size_t>(std::min(progress.fraction, 1.0) * kBarWidth);
    line = fmt::format("[{:-<{}}] {}", std::string(filled, '#'), kBarWidth, line);
  }
  return format_single_line(stderr, line);
}

}  // namespace

void write_to_stderr(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stderr);
}

void start_logging(bool as_json) {
  draws_bars = !as_json && supports_cursor_movement(stderr);
  spdlog::set_default_logger(std::make_shared<spdlog::logger>(
      "pgreshard", as_json ? spdlog::sink_ptr(std::make_shared<JsonSink>()) : get_terminal_sink()));
  spdlog::set_pattern(draws_bars ? "%T %l: %v" : "%Y-%m-%dT%T.%e%z %l: %v");
}

void show_progress(const MoveProgress& progress) {
  static std::atomic<Deadline> next_line = Clock::now() + kProgressLogInterval;
  if (draws_bars) {
    get_terminal_sink()->set_bar(format_progress_bar(progress));
  } else if (Clock::now() >= next_line.load()) {
    next_line = Clock::now() + kProgressLogInterval;
    spdlog::info("{}", format_progress(progress));
  }
}

void clear_progress() {
  get_terminal_sink()->set_bar("");
}

std::string format_progress(const MoveProgress& progress) {
  std::vector<std::string> facts;
  if (progress.fraction >= 0) {
    facts.push_back(fmt::format("{:.0f}%", std::min(progress.fraction, 1.0) * 100));
  }
  if (progress.bytes_per_second > 0) {
    facts.push_back(format_bytes(static_cast<std::int64_t>(progress.bytes_per_second)) + "/s");
  }
  if (progress.seconds_left >= 0) {
    facts.push_back(format_duration(std::chrono::duration<double>(progress.seconds_left)) +
                    " left");
  }
  if (progress.fraction < 0 && progress.lag_seconds >= 0) {
    facts.push_back(format_duration(std::chrono::duration<double>(progress.lag_seconds)) +
                    " behind");
  }
  if (!progress.waiting.empty()) {
    facts.push_back("waiting: " + progress.waiting);
  }
  return fmt::format("{}{}{}", progress.activity, facts.empty() ? "" : ": ",
                     fmt::join(facts, ", "));
}

}  // namespace pgreshard

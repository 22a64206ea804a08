#include "cli/output/screen.hpp"

#include <fmt/color.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <sstream>
#include <vector>

namespace pgreshard {
namespace {

std::string_view get_environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

winsize get_window_size(std::FILE* stream) {
  winsize window{};
  ioctl(fileno(stream), TIOCGWINSZ, &window);
  return window.ws_col == 0 || window.ws_row < 2 ? winsize{24, 80} : window;
}

std::vector<std::string> split_escaped_lines(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) {
    lines.push_back(escape_control_characters(line));
  }
  return lines;
}

bool is_table_heading(const std::string& line) {
  return line.contains("  ") &&
         line.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ /%") == std::string::npos;
}

std::string colorize(std::FILE* stream, std::string line) {
  using enum fmt::terminal_color;
  constexpr std::array kLabels{std::pair("error:", red), std::pair("warning:", yellow),
                               std::pair("note:", cyan), std::pair("remedy:", green)};
  constexpr std::size_t kAfterTheTime = 9;
  if (!supports_cursor_movement(stream) || !get_environment_variable("NO_COLOR").empty()) {
    return line;
  }
  for (const auto& [label, colour] : kLabels) {
    if (const std::size_t at = line.find(label); at <= kAfterTheTime) {
      return line.replace(at, std::strlen(label), fmt::format(fg(colour), "{}", label));
    }
  }
  return is_table_heading(line) ? fmt::format(fmt::emphasis::bold, "{}", line) : line;
}

// Replaces the cursor's line. Wrapping is off meanwhile, since some characters are two columns
// wide.
std::string truncate_to_width(std::FILE* stream, const std::string& line, int columns) {
  return fmt::format("\x1b[?7l\x1b[K{}\x1b[?7h",
                     colorize(stream, fmt::format("{:.{}}", line, columns)));
}

}  // namespace

std::string escape_control_characters(const std::string& text) {
  std::string shown;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    shown += code < ' ' || code == 0x7F ? fmt::format("\\x{:02x}", code) : std::string(1, letter);
  }
  return shown;
}

bool supports_cursor_movement(std::FILE* stream) {
  return isatty(fileno(stream)) == 1 && get_environment_variable("TERM") != "dumb";
}

std::string style_for_stream(std::FILE* stream, const std::string& text) {
  if (isatty(fileno(stream)) != 1) {
    return text;
  }
  std::string styled;
  for (const std::string& line : split_escaped_lines(text)) {
    styled += colorize(stream, line) + '\n';
  }
  return styled;
}

std::string format_full_screen(const std::string& text) {
  if (!supports_cursor_movement(stdout)) {
    return style_for_stream(stdout, text);
  }
  const winsize window = get_window_size(stdout);
  std::vector<std::string> lines = split_escaped_lines(text);
  if (const std::size_t room = window.ws_row - 1U; lines.size() > room) {
    lines[room - 1] = fmt::format("... and {} more lines", lines.size() - room + 1);
    lines.resize(room);
  }
  // Each line is overwritten, since clearing the window first would flicker.
  std::string screen = "\x1b[H";
  for (const std::string& line : lines) {
    screen += truncate_to_width(stdout, line, window.ws_col) + '\n';
  }
  return screen + "\x1b[J";
}

std::string format_single_line(std::FILE* stream, const std::string& text) {
  return truncate_to_width(stream, escape_control_characters(text.substr(0, text.find('\n'))),
                           get_window_size(stream).ws_col - 1);
}

}  // namespace pgreshard

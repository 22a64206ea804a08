#include "core/util/units.hpp"

#include <fmt/format.h>

#include <array>

namespace pgreshard {

std::string format_bytes(std::int64_t bytes) {
  constexpr std::array kUnits{"B", "kB", "MB", "GB", "TB", "PB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  while (amount >= kKilobyte && unit + 1 < kUnits.size()) {
    amount /= kKilobyte;
    ++unit;
  }
  return fmt::format("{:.{}f} {}", amount, unit > 0 && amount < 100 ? 1 : 0, kUnits.at(unit));
}

std::string format_duration(std::chrono::duration<double> duration) {
  const double seconds = duration.count();
  const auto whole = static_cast<std::int64_t>(seconds);
  if (seconds < 1) {
    return fmt::format("{:.{}f} ms", seconds * 1000, seconds < 0.01 ? 1 : 0);
  }
  if (whole < 60) {
    return fmt::format("{:.1f} s", seconds);
  }
  if (whole < 3600) {
    return fmt::format("{}m {}s", whole / 60, whole % 60);
  }
  return fmt::format("{}h {}m", whole / 3600, whole % 3600 / 60);
}

}  // namespace pgreshard

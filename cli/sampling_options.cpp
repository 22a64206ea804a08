#include "cli/sampling_options.hpp"

#include "core/config/yaml_value.hpp"

namespace pgreshard {

LoadRequest SamplingOptions::request() const {
  return {.watch = std::nullopt,
          .sample_bytes = exact ? kEveryRow : kDefaultSampleBytes,
          .sample_writes = read_period("--sample-writes", writes)};
}

std::optional<Duration> read_period(const std::string& option, const std::string& text) {
  if (text.empty()) {
    return std::nullopt;
  }
  return YamlValue::from_option(option, text).period();
}

}  // namespace pgreshard

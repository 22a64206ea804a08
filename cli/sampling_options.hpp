#pragma once

#include <optional>
#include <string>

#include "cli/command.hpp"
#include "operations/rebalance/fleet_load.hpp"

namespace pgreshard {

// The options of the commands that measure tenants.
struct SamplingOptions {
  bool exact = false;
  std::string writes;

  Option make_exact_option() { return {"--exact", "Read every row, and not a sample", &exact}; }
  Option make_writes_option() {
    return {"--sample-writes", "Watch the change stream for this long (5s), on a temporary slot",
            &writes};
  }
  [[nodiscard]] LoadRequest request() const;
};

// Returns nullopt if the option was not given.
std::optional<Duration> read_period(const std::string& option, const std::string& text);

}  // namespace pgreshard

#pragma once

#include "tests/support/harness.hpp"

namespace pgreshard::test {

/// What one run of `check --json` found.
class CheckReport {
 public:
  explicit CheckReport(const Fleet& fleet) : outcome_(fleet.run({"check", "--json"})) {}

  /// Object, cause and remedy of everything of this severity that one check found, a line each.
  [[nodiscard]] std::string found(const std::string& check,
                                  const std::string& severity = "error") const {
    std::string lines;
    for (const auto& problem : problems()) {
      if (problem["check"] == check && problem["severity"] == severity) {
        lines +=
            fmt::format("{}: {}: {}\n", problem["object"].get<std::string>(),
                        problem["cause"].get<std::string>(), problem["remedy"].get<std::string>());
      }
    }
    return lines;
  }

  [[nodiscard]] nlohmann::json problems() const { return outcome_.json().at("problems"); }
  [[nodiscard]] int code() const { return outcome_.code; }

 private:
  Outcome outcome_;
};

}  // namespace pgreshard::test

#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "operations/verify/verify_report.hpp"

// A verification's report for display, for programs and for Prometheus.
namespace pgreshard {

std::string format_verification(const VerifyReport& report);
nlohmann::json serialize_verification(const VerifyReport& report, bool with_values);
std::string format_verification_history(const nlohmann::json& history);

// `last_clean` is in seconds since 1970, or 0 if that is not known.
std::string format_verification_metrics(const VerifyReport& report, double seconds,
                                        std::int64_t last_clean);

}  // namespace pgreshard

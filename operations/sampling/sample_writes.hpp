#pragma once

#include <functional>

#include "core/config/config.hpp"
#include "operations/sampling/sample_report.hpp"

namespace pgreshard {

inline constexpr std::chrono::hours kMaxSampleDuration{24};

// `check --sample-writes`: classifies the transactions that commit on home during `duration`. Works
// before `install`, and leaves nothing on the server.
//
// A sample that cannot start or finish has an error among its `limitations`, and keeps the findings
// so far. Only retryable errors are thrown.
SampleReport sample_home_writes(const Config& config, Duration duration,
                                const std::function<void(double fraction)>& on_progress);

}  // namespace pgreshard

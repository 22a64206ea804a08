#pragma once

#include "core/directory/budget/connection_budget.hpp"
#include "core/directory/directory.hpp"
#include "operations/scheduler/job_pool.hpp"

// The streams of shared rows as jobs. Each is started again when it ends, also because another
// process runs it, so a worker takes over from one that stops.
namespace pgreshard {

// Of the reference rows, and of the parent rows of each of `splits`.
void start_shared_row_streams(const Config& config, const Splits& splits, JobPool& jobs);
ConnectionDemand get_shared_row_demand(const Config& config, const Splits& splits);

// The mirror's process has its own stream, because a worker may not be able to reach the mirror.
void start_mirrored_reference_stream(const Config& config, const Endpoint& mirror, JobPool& jobs);

}  // namespace pgreshard

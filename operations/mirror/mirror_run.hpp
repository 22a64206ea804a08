#pragma once

#include <functional>

#include "mover/lease/lease_loop.hpp"
#include "operations/mirror/mirror_feed.hpp"

// Running the feeds of a mirror that is set up.
namespace pgreshard {

// Keeps the mirror current through any error, until it is stopped. Any number of processes may.
void follow_shards(const Config& config, const Endpoint& mirror);

// Brings it up to the moment of the call; with `repair`, by comparing every row.
void catch_up_mirror(const Config& config, const Endpoint& mirror, bool repair);

// Runs `work` on the opened feed under its lease, and again after a transient error. Returns
// false if the feed has been stopped.
bool run_with_leased_feed(const FeedPlan& plan, Lease::AcquireMode mode,
                          const std::function<RunResult(MirrorFeed&)>& work);

}  // namespace pgreshard

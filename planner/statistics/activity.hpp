#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// How busy a shard is, from the server's statistics. Nothing here reads the application's rows.

// Of the whole server, at this moment.
struct Pressure {
  std::chrono::duration<double> replica_lag{0};  // of its slowest physical standby
  int waiting = 0;  // the application's sessions that wait for a lock, the disk or a standby
};

Pressure read_pressure(Session& shard);

struct Percentiles {
  double p50 = 0;
  double p95 = 0;
  double p99 = 0;
};

struct Activity {
  std::int64_t disk_bytes = 0;   // the whole database, with free space and old copies
  double writes_per_second = 0;  // rows inserted, updated and deleted
  double waiting = 0;            // the mean of Pressure::waiting
  double replica_lag_seconds = 0;
  Percentiles probe_ms;  // round trips of an empty statement from this host
  // The ages of the application's statements that were seen running; nullopt if none was.
  std::optional<Percentiles> statement_ms;
};

// Samples for `period`, and at least once.
Activity measure_activity(Session& shard, Duration period);

}  // namespace pgreshard

#include "planner/statistics/activity.hpp"

#include <algorithm>
#include <cmath>

#include "core/util/system/interrupt.hpp"
#include "planner/sql/running_statements.hpp"
#include "planner/sql/shard_pressure.hpp"

namespace pgreshard {
namespace {

constexpr Duration kProbeInterval{10};
constexpr std::size_t kProbesPerLook = 5;

Percentiles compute_percentiles(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  const auto at = [&](double share) {
    return values[static_cast<std::size_t>(std::ceil(share * static_cast<double>(values.size()))) -
                  1];
  };
  return {at(0.5), at(0.95), at(0.99)};
}

double count_written_rows(Session& shard) {
  return shard
      .run(
          "SELECT sum(n_tup_ins + n_tup_upd + n_tup_del) FROM pg_stat_user_tables "
          "WHERE schemaname <> 'pgreshard'")
      .front()
      .real(0);
}

double measure_probe_ms(Session& shard) {
  const Clock::time_point sent = Clock::now();
  shard.run("SELECT");
  return std::chrono::duration<double, std::milli>(Clock::now() - sent).count();
}

}  // namespace

Pressure read_pressure(Session& shard) {
  const Rows rows = shard.prepared(std::string(sql::shard_pressure));
  return {std::chrono::duration<double>(rows.front().real(0)),
          static_cast<int>(rows.front().integer(1))};
}

Activity measure_activity(Session& shard, Duration period) {
  Activity activity;
  activity.disk_bytes = shard.run("SELECT pg_database_size(current_database())").front().integer(0);
  const double written = count_written_rows(shard);
  const Clock::time_point started = Clock::now();
  std::vector<double> probes;
  std::vector<double> ages;
  int looks = 0;
  for (; probes.empty() || Clock::now() < started + period; sleep_interruptibly(kProbeInterval)) {
    if (probes.size() % kProbesPerLook == 0) {
      const Pressure pressure = read_pressure(shard);
      ++looks;
      activity.waiting += (pressure.waiting - activity.waiting) / looks;
      activity.replica_lag_seconds = pressure.replica_lag.count();
      for (const Row& row : shard.prepared(std::string(sql::running_statements))) {
        ages.push_back(row.real(0));
      }
    }
    probes.push_back(measure_probe_ms(shard));
  }
  // The statistics may have been reset meanwhile.
  const double writes = std::max(count_written_rows(shard) - written, 0.0);
  activity.writes_per_second =
      writes / std::chrono::duration<double>(Clock::now() - started).count();
  activity.probe_ms = compute_percentiles(std::move(probes));
  if (!ages.empty()) {
    activity.statement_ms = compute_percentiles(std::move(ages));
  }
  return activity;
}

}  // namespace pgreshard

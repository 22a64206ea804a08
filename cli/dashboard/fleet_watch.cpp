#include "cli/dashboard/fleet_watch.hpp"

#include <condition_variable>

#include "core/directory/history.hpp"
#include "core/directory/rules/published_rules.hpp"
#include "core/directory/verifications.hpp"

namespace pgreshard {
namespace {

constexpr std::size_t kMaxLagSamples = 300;
constexpr Duration kProbeInterval{5000};
// How late a read may end, beyond its usual duration, before the previous one counts as stale.
constexpr Duration kMaxReadDelay{10000};
constexpr int kRowsInView = 10;
constexpr std::int64_t kSampleBytes = 32 * kMegabyte;
// A backend reports its writes at most once a second, so a shorter period can miss all of them.
constexpr Duration kActivityPeriod{3000};

// A shard that stops also stops the readers of its slots. So an unread slot is blamed on a missing
// worker only after a later probe has reached the shards.
void defer_unread_slots(DirectoryView& view, const DirectoryView& before, const ProbeView& probe) {
  const std::size_t deferred_count = std::erase_if(view.problems, [&](const Problem& problem) {
    if (problem.code != "unread-slot") {
      return false;
    }
    const auto known = before.unread_slot_times.find(problem.object);
    const Clock::time_point first_seen =
        known == before.unread_slot_times.end() ? Clock::now() : known->second;
    view.unread_slot_times[problem.object] = first_seen;
    return probe.is_current() && probe.read_at < first_seen;
  });
  view.is_check_complete = probe.read_at && deferred_count == 0;
}

ProbeView read_probe_view(const Config& config) {
  ProbeView view;
  view.probe = probe_shards(config);
  for (const ShardConfig& shard : config.shards) {
    view.shard_names.push_back(shard.name);
  }
  return view;
}

DirectoryView read_directory_view(const Config& config, const DirectoryView& before,
                                  const ProbeView& probe) {
  DirectoryView view;
  view.read_at = Clock::now();
  view.config = std::make_shared<const Config>(load_published_config(config));
  Directory directory(*view.config);
  view.moves = load_all_moves(directory);
  view.problems = check_health(directory, view.moves, probe.probe);
  defer_unread_slots(view, before, probe);
  if (!probe.is_current()) {
    view.problems.push_back(
        {"shard.unchecked", "the shards",
         "cannot be checked: " + (probe.error.empty() ? "one does not answer" : probe.error),
         "run `pgreshard status`, and apply its remedy"});
  }
  view.shared_rows = probe.probe.shared_rows;
  view.verifications = load_verification_history(directory, kRowsInView);
  view.history = read_history(directory, "", kRowsInView);
  for (const char* result : {"clean", "problems", "incomplete"}) {
    view.last_verified[result] = get_last_verification_time(directory, {}, result);
  }
  for (const Move& move : view.moves) {
    if (move.progress.lag_seconds >= 0) {
      std::deque<double>& lags = view.lags[move.id];
      if (before.lags.contains(move.id)) {
        lags = before.lags.at(move.id);
      }
      lags.push_back(move.progress.lag_seconds);
      if (lags.size() > kMaxLagSamples) {
        lags.pop_front();
      }
    }
  }
  return view;
}

ShardsView read_shards_view(const Config& config) {
  ShardsView view;
  view.load = measure_fleet(config, {.watch = kActivityPeriod, .sample_bytes = kSampleBytes});
  view.summary = serialize_fleet_load(view.load, kRowsInView);
  return view;
}

}  // namespace

template <typename View>
std::jthread FleetWatch::start_polling(std::shared_ptr<const View>& view, Duration interval,
                                       std::function<View()> read_view) {
  return std::jthread(
      [this, &view, interval, read_view = std::move(read_view)](const std::stop_token& stop) {
        std::condition_variable_any never_notified;
        while (!stop.stop_requested()) {
          const Deadline started = Clock::now();
          View fresh;
          try {
            fresh = read_view();
            fresh.read_at = started;
          } catch (const std::exception& error) {
            fresh = *view;
            fresh.error = error.what();
          }
          // A slow read is repeated less often.
          const Clock::duration elapsed = Clock::now() - started;
          const Clock::duration delay =
              std::clamp<Clock::duration>(4 * elapsed, interval, 30 * interval);
          fresh.expires_at = Clock::now() + delay + 2 * elapsed + kMaxReadDelay;
          std::unique_lock lock(mutex_);
          view = std::make_shared<const View>(std::move(fresh));
          never_notified.wait_for(lock, stop, delay, [] { return false; });
        }
      });
}

FleetWatch::FleetWatch(const Config& config, Intervals intervals)
    : directory_view_(std::make_shared<DirectoryView>(read_directory_view(config, {}, {}))) {
  probe_watcher_ = start_polling<ProbeView>(
      probe_view_, kProbeInterval, [this] { return read_probe_view(*directory()->config); });
  directory_watcher_ = start_polling<DirectoryView>(directory_view_, intervals.directory, [this] {
    const auto before = directory();
    return read_directory_view(*before->config, *before, *probe());
  });
  if (intervals.shards) {
    shards_watcher_ = start_polling<ShardsView>(
        shards_view_, *intervals.shards, [this] { return read_shards_view(*directory()->config); });
  }
}

}  // namespace pgreshard

#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <nlohmann/json.hpp>
#include <thread>

#include "core/directory/moves/moves.hpp"
#include "core/util/errors.hpp"
#include "operations/rebalance/fleet_load.hpp"
#include "operations/scheduler/health_check.hpp"

namespace pgreshard {

// What every periodically read view records about its last successful read.
struct PolledView {
  std::string error;  // why the last read failed; the other fields are then stale
  std::optional<Clock::time_point> read_at;  // when the read started; nullopt before the first
  Deadline expires_at = kNoDeadline;         // a view that outlives this has a read that hangs

  [[nodiscard]] bool is_current() const { return error.empty() && Clock::now() < expires_at; }
};

// The last attempt to connect to each shard.
struct ProbeView : PolledView {
  std::vector<std::string> shard_names;
  FleetProbe probe;
};

// The last state read from the directory.
struct DirectoryView : PolledView {
  std::shared_ptr<const Config> config;  // with the published rules and shards
  std::vector<Move> moves;
  std::map<MoveId, std::deque<double>> lags;  // of each running move, in seconds, oldest first
  Problems problems;
  bool is_check_complete = false;  // false while `problems` awaits a probe of the shards
  // When each unread slot was first seen, by the problem's object.
  std::map<std::string, Clock::time_point> unread_slot_times;
  SharedRowStatus shared_rows;
  nlohmann::json verifications =
      nlohmann::json::array();                        // as load_verification_history() gives them
  std::map<std::string, std::int64_t> last_verified;  // when the fleet last had each result
  nlohmann::json history = nlohmann::json::array();   // as read_history() gives it
};

// The last measurement of the shards. Empty until there is one.
struct ShardsView : PolledView {
  FleetLoad load;
  nlohmann::json summary;  // serialize_fleet_load(), or null
};

// Polls the fleet in the background, so that the load on the databases is independent of the number
// of viewers, and a database that hangs blocks no viewer. It only reads.
class FleetWatch {
 public:
  struct Intervals {
    Duration directory;
    std::optional<Duration> shards;  // none: they are not measured
  };

  // Throws if the directory cannot be read now.
  FleetWatch(const Config& config, Intervals intervals);

  [[nodiscard]] std::shared_ptr<const DirectoryView> directory() const {
    return get_view(directory_view_);
  }
  [[nodiscard]] std::shared_ptr<const ShardsView> shards() const { return get_view(shards_view_); }
  [[nodiscard]] std::shared_ptr<const ProbeView> probe() const { return get_view(probe_view_); }

 private:
  template <typename View>
  std::shared_ptr<const View> get_view(const std::shared_ptr<const View>& view) const {
    const std::scoped_lock lock(mutex_);
    return view;
  }
  template <typename View>
  std::jthread start_polling(std::shared_ptr<const View>& view, Duration interval,
                             std::function<View()> read_view);

  mutable std::mutex mutex_;
  std::shared_ptr<const DirectoryView> directory_view_;
  std::shared_ptr<const ShardsView> shards_view_ = std::make_shared<ShardsView>();
  std::shared_ptr<const ProbeView> probe_view_ = std::make_shared<ProbeView>();
  std::jthread probe_watcher_;
  std::jthread directory_watcher_;
  std::jthread shards_watcher_;
};

}  // namespace pgreshard

#include "mover/monitors/publication_monitor.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>

#include "core/directory/moves/stream_sources.hpp"
#include "core/directory/moves/streams.hpp"
#include "core/directory/rules/published_rules.hpp"
#include "core/postgres/connection/connection_string.hpp"
#include "core/postgres/connection/session_pool.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/interrupt.hpp"
#include "mover/sql/unidentified_published_tables.hpp"

namespace pgreshard {
namespace {

constexpr Duration kPublicationPollInterval{300};
// Bounds how long an unreachable shard delays the command's exit.
constexpr std::chrono::seconds kPublicationPollTimeout{3};

// Calls `poll` at each interval, and once after the stop request. An error is retried at the next.
void poll_until_stopped(const std::stop_token& stop, Duration initial_delay,
                        const std::function<void()>& poll) {
  const Uninterruptible ignore_interrupt;
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any timer;
  bool is_last = false;
  for (Duration delay = initial_delay; !is_last; delay = kPublicationPollInterval) {
    is_last = timer.wait_for(lock, stop, delay, [&] { return stop.stop_requested(); });
    try {
      poll();
    } catch (const std::exception& error) {
      spdlog::debug("cannot check the publications: {}", error.what());
    }
  }
}

void suspend_publication(Session& shard, std::string_view name) {
  shard.run(
      fmt::format("ALTER PUBLICATION {} SET (publish = 'insert, truncate')", quote_name(name)));
}

void suspend_harmful_publications(Session& shard, const std::string& name_pattern) {
  const DeadlineGuard limit(shard, Clock::now() + kPublicationPollTimeout);
  for (const Row row :
       shard.prepared(std::string(sql::unidentified_published_tables), {name_pattern})) {
    suspend_publication(shard, row.view(0));
    spdlog::warn(
        "table {} on {} has no usable replica identity; publication {} no longer publishes updates "
        "and deletes, so that they succeed, and its copy will be compared and repaired "
        "[repair.required]",
        row.view(1), shard.name(), row.view(0));
  }
}

void monitor_shard_publications(const std::stop_token& stop, const Endpoint& shard,
                                const std::string& name_pattern) {
  ConnectionOptions options = parse_connection(shard);
  options["connect_timeout"] = std::to_string(kPublicationPollTimeout.count());
  SessionPool session({shard.name, format_connection_string(options)}, 1,
                      {.label = "pgreshard publication monitor"});
  poll_until_stopped(stop, Duration(0),
                     [&] { suspend_harmful_publications(session[0], name_pattern); });
}

// Has one thread for each shard with a stream, so that an unreachable shard delays no other.
void monitor_fleet_publications(const std::stop_token& stop, const Config& config) {
  Directory directory(config);
  Config published = config;
  std::map<std::string, std::jthread> threads;
  poll_until_stopped(stop, kPublicationPollInterval, [&] {
    const std::set<std::string> sources = find_stream_sources(directory);
    if (!std::ranges::all_of(sources, [&](const std::string& source) {
          return std::ranges::contains(published.shards, source, &ShardConfig::name);
        })) {
      published = load_published_config(config);
    }
    for (const ShardConfig& shard : published.shards) {
      if (sources.contains(shard.name)) {
        threads.try_emplace(shard.name, monitor_shard_publications, Endpoint(shard),
                            get_stream_name_pattern(directory.installation()));
      }
    }
    std::erase_if(threads, [&](const auto& entry) { return !sources.contains(entry.first); });
  });
  for (auto& [shard, thread] : threads) {
    thread.request_stop();
  }
}

}  // namespace

void suspend_all_publications(Session& shard, const Installation& installation) {
  for (const Row row :
       shard.query("SELECT pubname FROM pg_publication WHERE pubupdate AND pubname ~ $1",
                   {get_stream_name_pattern(installation)})) {
    suspend_publication(shard, row.view(0));
  }
}

PublicationMonitor::PublicationMonitor(Config config)
    : config_(std::move(config)), thread_(monitor_fleet_publications, std::cref(config_)) {}

}  // namespace pgreshard

#include "core/postgres/replication/snapshot_holder.hpp"

#include <spdlog/spdlog.h>

#include <condition_variable>
#include <mutex>

#include "core/postgres/replication/snapshot.hpp"

namespace pgreshard {

SnapshotHolder::SnapshotHolder(const Endpoint& endpoint, const SessionOptions& options,
                               const std::string& exported_snapshot)
    : session_(endpoint, options),
      name_(session_
                .run(build_import_snapshot_sql(exported_snapshot) + "; SELECT pg_export_snapshot()")
                .front()
                .text(0)),
      ping_thread_([this](const std::stop_token& stop) { ping_until_stopped(stop); }) {}

void SnapshotHolder::ping_until_stopped(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any timer;
  try {
    while (!timer.wait_for(lock, stop, std::chrono::seconds(1),
                           [&] { return stop.stop_requested(); })) {
      session_.run("SELECT");
    }
    session_.rollback();
  } catch (const OperationError& error) {
    spdlog::debug("snapshot {} was lost, so its next import will fail: {}", name_, error.what());
  }
}

}  // namespace pgreshard

#pragma once

#include <string>
#include <thread>

#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// Keeps a snapshot importable for as long as this object lives and the process runs. A thread
// pings its session, so idle_in_transaction_session_timeout releases the snapshot only if the
// process is frozen.
class SnapshotHolder {
 public:
  // Imports `exported_snapshot`, whose exporter may end afterwards.
  SnapshotHolder(const Endpoint& endpoint, const SessionOptions& options,
                 const std::string& exported_snapshot);

  [[nodiscard]] const std::string& get_name() const { return name_; }

 private:
  void ping_until_stopped(const std::stop_token& stop);

  Session session_;
  std::string name_;
  std::jthread ping_thread_;
};

}  // namespace pgreshard

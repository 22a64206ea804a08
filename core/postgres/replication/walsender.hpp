#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include "core/model/ids.hpp"
#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// One streaming replication connection that never delays its server's shutdown by more than a few
// seconds. A shutdown waits until every walsender's client has confirmed all WAL or disconnected:
//
// - The session has a wal_sender_timeout of 5 s, so the server disconnects a suspended process.
// - A thread sends heartbeats, so a caller that is slow or blocked stays connected.
// - Heartbeats alone would block the shutdown. So a probe on a new connection checks periodically
//   that the server accepts logins and still has the walsender; if not, the connection is closed.
//   The probe also detects a stalled proxy.
//
// For one calling thread at a time, except postpone_probe().
class Walsender {
 public:
  Walsender(const Endpoint& source, SessionOptions options);

  // Only before start_streaming(). Returns nullopt if `slot` does not exist.
  std::optional<Lsn> read_confirmed_position(const std::string& slot);
  // Only before start_streaming(). The server drops the slot when this connection ends. Waits for
  // the server's open transactions, and throws TimedOut at `deadline`.
  void create_temporary_slot(const std::string& slot, Deadline deadline);
  // The same, at the confirmed position of `original`, with no wait.
  void copy_temporary_slot(const std::string& original, const std::string& slot);
  // Streams `slot` through our two publications of the name `publication`, from `start` or from the
  // slot's confirmed position if that is later.
  void start_streaming(const std::string& slot, const std::string& publication, Lsn start);

  // The next message of the output plugin, valid until the next call, or nothing at `deadline`.
  std::optional<std::string_view> read_message(Deadline deadline);
  // Every transaction that commits before this has been returned. It advances on an idle stream
  // too.
  [[nodiscard]] Lsn get_sent_position() const { return sent_position_; }
  // A broken connection is reported by the next read_message().
  void confirm(Lsn position);

  // The caller has just had an answer from the server on an ordinary connection.
  void postpone_probe();
  // Whether this process was suspended for so long that the server may have timed out.
  [[nodiscard]] bool has_missed_heartbeats();

 private:
  void run_heartbeats(const std::stop_token& stop);
  void start_probe();
  // These need mutex_.
  void send_status();
  void record_missed_heartbeats();

  Endpoint source_;
  std::string backend_pid_;
  Lsn sent_position_;
  std::atomic<Deadline> next_probe_;
  // Shared with the probes' detached threads, which may be waiting for a silent server.
  std::shared_ptr<std::atomic<bool>> has_probe_failed_ = std::make_shared<std::atomic<bool>>();

  std::mutex mutex_;  // for all below
  Session session_;
  Lsn confirmed_;
  Deadline last_status_;
  bool has_missed_heartbeats_ = false;
  std::jthread heartbeat_thread_;  // last, so that it ends before what it uses
};

}  // namespace pgreshard

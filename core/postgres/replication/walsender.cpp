#include "core/postgres/replication/walsender.hpp"

#include <fmt/format.h>
#include <libpq-fe.h>

#include <algorithm>
#include <condition_variable>
#include <utility>

#include "core/postgres/connection/connection_string.hpp"
#include "core/postgres/replication/slot.hpp"
#include "core/postgres/replication/slot_frames.hpp"
#include "core/postgres/replication/wire.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

constexpr Duration kWalSenderTimeout{5000};
constexpr Duration kHeartbeatInterval{500};
// Longer than a round of backfill, so that a move that makes progress needs no probe.
constexpr Duration kWalsenderProbeInterval{4000};
constexpr Duration kWalsenderProbeTimeout{5000};

SessionOptions make_replication_options(SessionOptions options) {
  options.kind = SessionOptions::Kind::replication;
  return options;
}

// A server that is only overloaded, or has no free connection, passes.
bool probe_walsender(const Endpoint& source, const std::string& backend_pid) {
  const std::string label = "pgreshard watchdog";
  try {
    Session session(source, {label, SessionOptions::Kind::console});
    session.set_deadline(Clock::now() + kWalsenderProbeTimeout);
    return !session.query("SELECT FROM pg_catalog.pg_stat_get_activity($1)", {backend_pid}).empty();
  } catch (const std::exception&) {
    return PQping(format_connection_string(get_connection_options(source, label)).c_str()) ==
           PQPING_OK;
  }
}

}  // namespace

Walsender::Walsender(const Endpoint& source, SessionOptions options)
    : source_(source), session_(source, make_replication_options(std::move(options))) {
  backend_pid_ = session_
                     .run(fmt::format("SET wal_sender_timeout = {}; SELECT pg_backend_pid()",
                                      kWalSenderTimeout.count()))
                     .front()
                     .text(0);
}

std::optional<Lsn> Walsender::read_confirmed_position(const std::string& slot) {
  const Rows rows = session_.run(
      "SELECT confirmed_flush_lsn FROM pg_replication_slots "
      "WHERE confirmed_flush_lsn IS NOT NULL AND slot_name = " +
      quote_literal(slot));
  return rows.empty() ? std::nullopt : std::optional(Lsn::parse(rows.front().view(0)));
}

void Walsender::create_temporary_slot(const std::string& slot, Deadline deadline) {
  const DeadlineGuard timeout(session_, deadline);
  session_.run(
      fmt::format("CREATE_REPLICATION_SLOT {} TEMPORARY LOGICAL pgoutput (SNAPSHOT 'nothing')",
                  quote_name(slot)));
}

void Walsender::copy_temporary_slot(const std::string& original, const std::string& slot) {
  session_.run(fmt::format("SELECT pg_copy_logical_replication_slot({}, {}, true)",
                           quote_literal(original), quote_literal(slot)));
}

void Walsender::start_streaming(const std::string& slot, const std::string& publication,
                                Lsn start) {
  last_status_ = Clock::now();
  session_.run(
      fmt::format("START_REPLICATION SLOT {} LOGICAL {} "
                  "(proto_version '1', publication_names {}, messages 'true')",
                  quote_name(slot), start.text(), format_publication_names(publication)));
  postpone_probe();
  heartbeat_thread_ = std::jthread([this](const std::stop_token& stop) { run_heartbeats(stop); });
}

std::optional<std::string_view> Walsender::read_message(Deadline deadline) {
  const std::scoped_lock lock(mutex_);
  while (!*has_probe_failed_) {
    // A busy walsender asks for no reply, but still times out unless it finds one waiting.
    if (Clock::now() >= last_status_ + kHeartbeatInterval) {
      send_status();
    }
    const auto data = session_.read_copy(std::min(deadline, last_status_ + kHeartbeatInterval));
    if (!data) {
      throw ConnectionLost(fmt::format("{} ended the change stream", source_.name));
    }
    if (!data->empty()) {
      const WalsenderFrame frame = unwrap_walsender_frame(*data);
      if (frame.message) {
        return frame.message;
      }
      sent_position_ = frame.sent_position;
    }
    if (Clock::now() >= deadline) {
      return std::nullopt;
    }
  }
  session_.close();
  throw ConnectionLost(
      fmt::format("lost the connection to {}: the change stream has stalled, or the server is "
                  "shutting down",
                  source_.name));
}

void Walsender::confirm(Lsn position) {
  const std::scoped_lock lock(mutex_);
  confirmed_ = position;
  send_status();
}

void Walsender::postpone_probe() {
  next_probe_ = Clock::now() + kWalsenderProbeInterval;
}

bool Walsender::has_missed_heartbeats() {
  const std::scoped_lock lock(mutex_);
  record_missed_heartbeats();
  return has_missed_heartbeats_;
}

void Walsender::run_heartbeats(const std::stop_token& stop) {
  std::mutex timer_mutex;
  std::unique_lock timer_lock(timer_mutex);
  std::condition_variable_any timer;
  while (!timer.wait_for(timer_lock, stop, kHeartbeatInterval,
                         [&] { return stop.stop_requested(); })) {
    if (!*has_probe_failed_ && Clock::now() >= next_probe_.load()) {
      start_probe();
    }
    // A caller that holds the mutex does the same in read_message().
    if (const std::unique_lock lock(mutex_, std::try_to_lock); lock.owns_lock()) {
      if (*has_probe_failed_) {
        session_.close();
      }
      send_status();
    }
  }
}

void Walsender::start_probe() {
  postpone_probe();
  std::thread([source = source_, backend_pid = backend_pid_, has_failed = has_probe_failed_] {
    if (!probe_walsender(source, backend_pid)) {
      *has_failed = true;
    }
  }).detach();
}

void Walsender::send_status() {
  record_missed_heartbeats();
  last_status_ = Clock::now();
  // The written, flushed and applied positions, the time, and no request for a reply.
  std::string status = "r";
  for (const std::uint64_t field : {confirmed_.value, confirmed_.value, confirmed_.value, 0UL}) {
    append_integer(status, field);
  }
  try {
    const DeadlineGuard timeout(session_, last_status_ + kWalSenderTimeout);
    session_.write_copy(status + '\0');
  } catch (const OperationError&) {
    session_.close();
  }
}

void Walsender::record_missed_heartbeats() {
  if (Clock::now() > last_status_ + kWalSenderTimeout / 2) {
    has_missed_heartbeats_ = true;
  }
}

}  // namespace pgreshard

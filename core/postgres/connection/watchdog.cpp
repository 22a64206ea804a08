#include "core/postgres/connection/watchdog.hpp"

#include <fcntl.h>
#include <libpq-fe.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>

#include "core/postgres/connection/connection_string.hpp"
#include "core/postgres/connection/direct_connection.hpp"
#include "core/postgres/connection/session.hpp"
#include "core/postgres/sql/backend_is_working.hpp"
#include "core/util/system/interrupt.hpp"

namespace pgreshard {
namespace {

constexpr Duration kWatchInterval{500};
constexpr Duration kMinSilenceBeforeProbe{3000};
constexpr Duration kMaxProbeInterval{30000};
constexpr Duration kHandshakeTimeout{15000};
constexpr std::chrono::seconds kProbeTimeout{5};

// A server that rejects new connections is running, so the backend is assumed to be working.
bool may_be_working(const Endpoint& server, const std::string& backend, bool end_it,
                    std::string& blocker) {
  const Uninterruptible finish;
  const Deadline give_up = Clock::now() + kProbeTimeout - std::chrono::seconds(1);
  try {
    Session session(server, {"pgreshard watchdog", SessionOptions::Kind::console});
    session.set_deadline(Clock::now() + kProbeTimeout);
    session.run(get_direct_connection_guard(session.get_backend_pid()) +
                "SET search_path = pg_catalog, pg_temp");
    const Rows found =
        session.query(std::string(sql::backend_is_working), {backend, end_it ? "t" : "f"});
    blocker = found.empty() ? "" : found.front().optional(1).value_or("");
    return !found.empty() && found.front().boolean(0);
  } catch (const OperationError& error) {
    if (Clock::now() >= give_up || PQping(server.connection.c_str()) == PQPING_NO_RESPONSE) {
      return false;
    }
    spdlog::warn(
        "still waiting for {}, and cannot ask what it is doing: {} [connection.probe-failed]",
        server.name, error.what());
    return true;
  }
}

Endpoint with_short_timeout(const Endpoint& endpoint) {
  ConnectionOptions options = parse_connection(endpoint);
  options.emplace("connect_timeout", std::to_string(kProbeTimeout.count()));
  return {endpoint.name, format_connection_string(options)};
}

}  // namespace

class Watchdog::Watch {
  friend class Watchdog;

 public:
  // A duplicate descriptor, because libpq may close its own and the number may be reused.
  Watch(const Endpoint& endpoint, int socket)
      : server_(with_short_timeout(endpoint)), socket_(fcntl(socket, F_DUPFD_CLOEXEC, 0)) {
    if (socket_ < 0) {
      throw std::system_error(errno, std::generic_category(), "cannot watch " + endpoint.name);
    }
  }

  void run() {
    std::unique_lock lock(mutex_);
    while (!ended_.wait_for(lock, kWatchInterval, [this] { return socket_ < 0; })) {
      if (const char* found = verdict(lock); found != nullptr && socket_ >= 0) {
        cause_ = found;
        shutdown(socket_, SHUT_RDWR);
        return;
      }
    }
  }

 private:
  // Rises with every wait, and with every byte of a long message on a slow link.
  [[nodiscard]] std::uint64_t activity() const {
    tcp_info info{};  // stays zero for a Unix socket
    socklen_t size = sizeof info;
    getsockopt(socket_, IPPROTO_TCP, TCP_INFO, &info, &size);
    return waits_ + info.tcpi_bytes_acked + info.tcpi_bytes_received;
  }

  // Silence is counted in poll intervals, so that time during which this process was suspended does
  // not count.
  const char* verdict(std::unique_lock<std::mutex>& lock) {
    const std::uint64_t now = activity();
    if (std::exchange(seen_, now) != now || !waiting_) {
      silence_ = {};
      next_probe_ = kMinSilenceBeforeProbe;
      suspected_ = false;
      return nullptr;
    }
    silence_ += kWatchInterval;
    if (ends_on_stop_ && stop_requested()) {
      return "stopped on request";
    }
    if (backend_.empty()) {
      return silence_ < kHandshakeTimeout ? nullptr : "it fell silent while connecting";
    }
    if (silence_ < next_probe_) {
      return nullptr;
    }
    const std::string backend = backend_;
    lock.unlock();
    std::string blocker;
    const bool working = may_be_working(server_, backend, suspected_, blocker);
    lock.lock();
    if (listener_ != nullptr && !blocker.empty() && activity() == seen_) {
      (*listener_)(fmt::format("a statement on {} is blocked by {}", server_.name, blocker));
      has_reported_blocker_ = true;
    }
    if (!working && suspected_ && activity() == seen_) {
      return "it has stalled: nothing arrives, and the server is not working for us";
    }
    suspected_ = !working;
    next_probe_ += working ? std::min(silence_, kMaxProbeInterval) : 4 * kWatchInterval;
    return nullptr;
  }

  const Endpoint server_;
  std::atomic<std::uint64_t> waits_ = 0;
  std::atomic<bool> waiting_ = false;
  std::atomic<bool> ends_on_stop_ = false;

  std::mutex mutex_;
  std::condition_variable ended_;
  int socket_;
  std::string backend_;
  std::string cause_;
  const BlockerListener* listener_ = nullptr;  // of the thread that is waiting
  bool has_reported_blocker_ = false;

  // The watching thread's own.
  std::uint64_t seen_ = 0;
  Duration silence_{};
  Duration next_probe_ = kMinSilenceBeforeProbe;
  bool suspected_ = false;
};

Watchdog::Watchdog(const Endpoint& endpoint, int socket)
    : watch_(std::make_shared<Watch>(endpoint, socket)) {
  std::thread([watch = watch_] { watch->run(); }).detach();
}

Watchdog::~Watchdog() {
  const std::scoped_lock lock(watch_->mutex_);
  close(std::exchange(watch_->socket_, -1));
  watch_->ended_.notify_one();
}

void Watchdog::identify(const std::string& backend) {
  const std::scoped_lock lock(watch_->mutex_);
  watch_->backend_ = backend;
}

std::string Watchdog::get_shutdown_cause(const std::string& otherwise) const {
  const std::scoped_lock lock(watch_->mutex_);
  return watch_->cause_.empty() ? otherwise : watch_->cause_;
}

Watchdog::Wait::Wait(Watchdog& watchdog, bool ends_on_stop) : watchdog_(watchdog) {
  const std::scoped_lock lock(watchdog_.watch_->mutex_);
  watchdog_.watch_->listener_ = get_task_context().blocker_listener;
  ++watchdog_.watch_->waits_;
  watchdog_.watch_->ends_on_stop_ = ends_on_stop;
  watchdog_.watch_->waiting_ = true;
}

Watchdog::Wait::~Wait() {
  Watch& watch = *watchdog_.watch_;
  const std::scoped_lock lock(watch.mutex_);
  watch.waiting_ = false;
  if (std::exchange(watch.has_reported_blocker_, false)) {
    (*watch.listener_)("");
  }
  watch.listener_ = nullptr;
}

}  // namespace pgreshard

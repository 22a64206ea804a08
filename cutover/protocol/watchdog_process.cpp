#include "cutover/protocol/watchdog_process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <future>
#include <iostream>
#include <list>
#include <nlohmann/json.hpp>
#include <system_error>
#include <thread>

#include "core/util/system/failpoint.hpp"
#include "core/util/system/interrupt.hpp"
#include "cutover/routers/routers.hpp"

// The socket carries CBOR values, since tenant ids need not be UTF-8: a ConfigSource, which the
// watchdog acknowledges with one byte, and then the whole registered state after each change.
namespace pgreshard {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ConfigSource, absolute_path, text, rule_document)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TenantId, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Epoch, value)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OrphanedAttempt, tenants, epoch, source, destination,
                                   is_source_lost)

namespace {

constexpr std::chrono::seconds kWatchdogStartTimeout{30};
constexpr std::chrono::minutes kWatchdogRetryTimeout{2};
constexpr Duration kMaxWatchdogRetryDelay{1000};

RetryableError make_watchdog_error(const std::string& cause) {
  return {"watchdog.start-failed",
          "cannot start the watchdog process, which a cutover requires: " + cause};
}

bool send_message(int socket, const nlohmann::json& message) {
  const std::vector<std::uint8_t> bytes = nlohmann::json::to_cbor(message);
  for (std::span remaining(bytes); !remaining.empty();) {
    const ssize_t sent = send(socket, remaining.data(), remaining.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) {
      return false;
    }
    remaining = remaining.subspan(static_cast<std::size_t>(std::max<ssize_t>(sent, 0)));
  }
  return true;
}

// Nothing at the end of the input, also in the middle of a message.
std::optional<nlohmann::json> receive_message() {
  nlohmann::json message = nlohmann::json::from_cbor(std::cin, false, false);
  return message.is_discarded() ? std::nullopt : std::make_optional(std::move(message));
}

// Runs `work` on a new thread after `initial_delay`, and again after each retryable error.
std::future<void> start_watchdog_task(Duration initial_delay, std::function<void()> work) {
  return std::async(std::launch::async, [initial_delay, work = std::move(work)] {
    std::this_thread::sleep_for(initial_delay);
    const Deadline deadline = Clock::now() + kWatchdogRetryTimeout;
    for (Duration delay{50};; delay = std::min(delay * 2, kMaxWatchdogRetryDelay)) {
      try {
        work();
        return;
      } catch (const std::exception& error) {
        if (!is_retryable(error) || Clock::now() >= deadline) {
          throw;
        }
      }
      std::this_thread::sleep_for(delay);
    }
  });
}

}  // namespace

WatchdogProcess& WatchdogProcess::get_instance() {
  static WatchdogProcess instance;
  return instance;
}

WatchdogProcess::~WatchdogProcess() {
  // An idle one is reaped here, because a container may have no init process that does so.
  if (attempts_.empty() && !has_flipped_) {
    terminate();
  }
}

void WatchdogProcess::start(const Config& config) {
  const std::scoped_lock lock(mutex_);
  if (process_id_ == 0) {
    spawn(config);
  }
}

void WatchdogProcess::register_attempt(const Config& config, OrphanedAttempt attempt) {
  const std::scoped_lock lock(mutex_);
  attempts_.push_back(std::move(attempt));
  publish_state(config);
}

void WatchdogProcess::unregister_attempts(const Tenants& tenants) {
  const std::scoped_lock lock(mutex_);
  if (std::erase_if(attempts_, [&](const OrphanedAttempt& attempt) {
        return subtract(attempt.tenants, tenants).empty();
      }) > 0) {
    send_state();
  }
}

void WatchdogProcess::register_flip(const Config& config) {
  const std::scoped_lock lock(mutex_);
  publish_state(config);
  ++flip_count_;
  has_flipped_ = true;
  send_state();
}

void WatchdogProcess::unregister_flip() {
  const std::scoped_lock lock(mutex_);
  --flip_count_;
  send_state();
}

void WatchdogProcess::spawn(const Config& config) {
  std::string program = "pgreshard";
  std::string argument(kWatchdogArgument);
  const std::array<char*, 3> arguments{program.data(), argument.data(), nullptr};

  // If another child inherited our end, the socket would stay open after this process has died.
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw make_watchdog_error(std::generic_category().message(errno));
  }
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, ends[0], STDIN_FILENO);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  pid_t process_id = 0;
  const int error =
      posix_spawn(&process_id, "/proc/self/exe", &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  close(ends[0]);
  if (error != 0) {
    close(ends[1]);
    throw make_watchdog_error(std::generic_category().message(error));
  }
  process_id_ = process_id;
  socket_ = ends[1];
  set_failpoint_child(process_id_);
  send_message(socket_, config.source);
}

void WatchdogProcess::wait_until_ready() {
  constexpr int kPollIntervalMs = 50;
  const Deadline deadline = Clock::now() + kWatchdogStartTimeout;
  for (pollfd input{socket_, POLLIN, 0}; !is_ready_ && Clock::now() < deadline;) {
    if (poll(&input, 1, kPollIntervalMs) > 0) {
      char acknowledgement = 0;
      is_ready_ = read(socket_, &acknowledgement, 1) == 1;
      return;
    }
    check_interrupt();
  }
}

void WatchdogProcess::terminate() {
  if (process_id_ != 0) {
    set_failpoint_child(0);
    kill(process_id_, SIGKILL);
    waitpid(std::exchange(process_id_, 0), nullptr, 0);
    close(std::exchange(socket_, -1));
    is_ready_ = false;
  }
}

void WatchdogProcess::publish_state(const Config& config) {
  constexpr int kMaxTries = 2;
  for (int try_count = 0; try_count < kMaxTries; ++try_count) {
    if (process_id_ == 0) {
      spawn(config);
    }
    wait_until_ready();
    if (is_ready_ && send_state()) {
      return;
    }
    spdlog::warn("the watchdog process {} has exited or does not answer", process_id_);
    terminate();
  }
  throw make_watchdog_error(
      fmt::format("it exited, or was not ready within {}", format_duration(kWatchdogStartTimeout)));
}

bool WatchdogProcess::send_state() {
  return send_message(socket_, {{"attempts", attempts_}, {"flip_count", flip_count_}});
}

void run_watchdog(const std::function<Config(const ConfigSource&)>& parse_config) {
  // A service manager signals every process of a unit. Children do not inherit a handler, as they
  // would SIG_IGN.
  for (const int signal : {SIGHUP, SIGINT, SIGTERM, SIGPIPE}) {
    std::signal(signal, [](int) {});
  }
  const Config config = parse_config(receive_message().value().get<ConfigSource>());
  send(STDIN_FILENO, "", 1, MSG_NOSIGNAL);

  std::list<std::future<void>> tasks;
  const auto schedule_repoint = [&] {
    tasks.remove_if([](const std::future<void>& task) {
      return task.wait_for(Duration(0)) == std::future_status::ready;
    });
    tasks.push_back(start_watchdog_task(config.move.max_lag, [&config] {
      Directory directory(config);
      Routers(config, directory).repoint_reads();
    }));
  };
  std::vector<OrphanedAttempt> attempts;
  int flip_count = 0;
  while (const auto state = receive_message()) {
    state->at("attempts").get_to(attempts);
    const int previous_count = std::exchange(flip_count, state->at("flip_count").get<int>());
    if (flip_count < previous_count) {
      schedule_repoint();
    }
  }
  for (const OrphanedAttempt& attempt : attempts) {
    tasks.push_back(start_watchdog_task(
        Duration(0), [&config, attempt] { recover_orphaned_attempt(config, attempt); }));
  }
  if (flip_count > 0) {
    schedule_repoint();
  }
  for (const std::future<void>& task : tasks) {
    task.wait();
  }
}

}  // namespace pgreshard

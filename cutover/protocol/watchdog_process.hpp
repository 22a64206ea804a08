#pragma once

#include <sys/types.h>

#include <functional>
#include <mutex>
#include <string_view>
#include <vector>

#include "core/config/config.hpp"
#include "cutover/protocol/orphaned_attempt.hpp"

namespace pgreshard {

// The only argument of the watchdog process.
inline constexpr std::string_view kWatchdogArgument = "--internal-watchdog";

// A second process of this executable, which cleans up when this one exits or is killed: it
// recovers the registered attempts, and repoints read aliases whose flip has expired.
//
// It runs in a session of its own and prints nothing. It is connected to no server until its socket
// to this process closes. It gets the configuration's text through that socket, and never reads the
// file. There is one for each command; all methods are thread-safe.
class WatchdogProcess {
 public:
  static WatchdogProcess& get_instance();
  ~WatchdogProcess();
  WatchdogProcess(const WatchdogProcess&) = delete;
  WatchdogProcess& operator=(const WatchdogProcess&) = delete;

  // Spawns the process unless it exists, and does not wait for it.
  void start(const Config& config);

  // The register methods return once the process is ready, and replace one that has died. They
  // throw an OperationError if it cannot be started.
  void register_attempt(const Config& config, OrphanedAttempt attempt);
  // Precondition: the guards and routers of `tenants` need no recovery.
  void unregister_attempts(const Tenants& tenants);

  // The routers are repointed `move.max_lag` after a flip is unregistered, or this process ends.
  void register_flip(const Config& config);
  void unregister_flip();

 private:
  WatchdogProcess() = default;
  void spawn(const Config& config);
  void wait_until_ready();
  void terminate();
  void publish_state(const Config& config);
  bool send_state();

  std::mutex mutex_;
  pid_t process_id_ = 0;
  int socket_ = -1;
  bool is_ready_ = false;
  std::vector<OrphanedAttempt> attempts_;
  int flip_count_ = 0;
  bool has_flipped_ = false;
};

// The main function of the watchdog process.
void run_watchdog(const std::function<Config(const ConfigSource&)>& parse_config);

}  // namespace pgreshard

#include "core/util/system/failpoint.hpp"

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <sstream>
#include <string>
#include <vector>

namespace pgreshard {
namespace {

struct Trap {
  std::string name;
  std::string action;
  int arrivals_left;
};

std::atomic<int> failpoint_child = 0;

std::vector<Trap> read_traps() {
  const char* setting = std::getenv("PGRESHARD_FAILPOINT");
  std::istringstream list(setting == nullptr ? "" : setting);
  std::vector<Trap> traps;
  for (std::string entry; std::getline(list, entry, ',');) {
    std::istringstream fields(entry);
    std::string name;
    std::string action;
    std::string arrival = "1";
    std::getline(fields, name, ':');
    std::getline(fields, action, ':');
    fields >> arrival;
    traps.push_back({name, action, std::stoi(arrival)});
  }
  return traps;
}

}  // namespace

void hit_failpoint(std::string_view name) {
  static std::mutex mutex;
  static std::vector<Trap> traps = read_traps();
  const std::scoped_lock lock(mutex);
  for (Trap& trap : traps) {
    if (trap.name == name && --trap.arrivals_left == 0) {
      if (const int child = failpoint_child; child != 0 && trap.action == "kill-host") {
        kill(child, SIGKILL);
      }
      std::raise(trap.action == "freeze" ? SIGSTOP : SIGKILL);
    }
  }
}

void set_failpoint_child(int process_id) {
  failpoint_child = process_id;
}

}  // namespace pgreshard

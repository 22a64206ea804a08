#include "cli/signals.hpp"

#include <atomic>
#include <csignal>

#include "core/util/system/interrupt.hpp"

namespace pgreshard {
namespace {

std::atomic<bool> has_received_stop_signal = false;

void handle_stop_signal(int signal) {
  has_received_stop_signal = true;
  request_stop();
  std::signal(signal, SIG_DFL);
}

// Only the first stop signal counts, so that the cleanup after clear_stop_request() is not
// interrupted.
void handle_disconnect_signal(int /*signal*/) {
  if (!has_received_stop_signal.exchange(true)) {
    request_stop();
  }
}

void install_disconnect_handler(int signal) {
  struct sigaction current{};
  sigaction(signal, nullptr, &current);
  if (current.sa_handler != SIG_IGN) {
    std::signal(signal, handle_disconnect_signal);
  }
}

}  // namespace

void install_stop_handlers() {
  std::signal(SIGINT, handle_stop_signal);
  std::signal(SIGTERM, handle_stop_signal);
  install_disconnect_handler(SIGHUP);
}

void install_broken_pipe_handler() {
  install_disconnect_handler(SIGPIPE);
}

}  // namespace pgreshard

#pragma once

#include <memory>
#include <string>

#include "core/model/endpoint.hpp"

namespace pgreshard {

// Ends a wait that would never end. TCP keepalives miss a proxy that has stalled, and a time limit
// would end honest long statements. So after some seconds without traffic, the watchdog asks over a
// fresh connection what the backend is doing. If it twice finds the backend gone or waiting for us,
// or the server silent, it shuts the socket, and ends the backend so that its locks are freed.
// If it finds the backend blocked, it tells the waiting thread's BlockerListener by whom.
class Watchdog {
 public:
  Watchdog(const Endpoint& endpoint, int socket);
  ~Watchdog();
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

  // `backend` is the result of sql::session_settings. Before this call, only a timeout applies.
  void identify(const std::string& backend);

  // Why the socket was shut, or else `otherwise`.
  [[nodiscard]] std::string get_shutdown_cause(const std::string& otherwise) const;

  // Lives while the server owes us something.
  class Wait {
   public:
    // `ends_on_stop` is for a call that cannot notice Ctrl-C by itself.
    explicit Wait(Watchdog& watchdog, bool ends_on_stop = false);
    ~Wait();
    Wait(const Wait&) = delete;
    Wait& operator=(const Wait&) = delete;

   private:
    Watchdog& watchdog_;
  };

 private:
  // Shared with a thread that nobody joins, since it may be waiting for the same silent server.
  class Watch;
  std::shared_ptr<Watch> watch_;
};

}  // namespace pgreshard

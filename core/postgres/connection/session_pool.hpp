#pragma once

#include <memory>
#include <vector>

#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// One session to a database for each worker index. A session opens at its first use, and again
// after it has closed, so never fetch it again inside a transaction. Different threads may use
// different indexes.
class SessionPool {
 public:
  // `setup` runs on each new session.
  SessionPool(Endpoint endpoint, std::size_t parallelism, SessionOptions options = {},
              std::string setup = {});

  [[nodiscard]] const Endpoint& endpoint() const { return endpoint_; }
  [[nodiscard]] const SessionOptions& options() const { return options_; }
  [[nodiscard]] std::size_t size() const { return sessions_.size(); }
  Session& operator[](std::size_t worker_index);
  // Ends all sessions, so that other work can use their connections. None may be in use.
  void release_sessions();

 private:
  Endpoint endpoint_;
  SessionOptions options_;
  std::string setup_;
  std::vector<std::unique_ptr<Session>> sessions_;
};

}  // namespace pgreshard

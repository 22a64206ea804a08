#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <thread>

#include "tests/support/fleet.hpp"
#include "tests/support/port.hpp"

namespace pgreshard::test {

/// Stands between pgreshard and one shard, by changing that shard's port in pgreshard.yaml.
class Proxy {
 public:
  Proxy(const Fleet& fleet, const std::string& shard);

  /// The connections that exist carry nothing more, and stay open. New ones work.
  void stall() { ++generation_; }
  /// Delivers the next message that holds `text`, and cuts its connection in place of the reply.
  void drop_reply_to(const std::string& text);
  [[nodiscard]] int lost_replies() const { return lost_replies_; }

 private:
  void serve(int listener, const std::stop_token& stop);
  void forward_bytes(int client, const std::stop_token& stop);
  bool matches_trigger_text(std::string_view message);

  Port port_;
  int target_;
  std::atomic<int> generation_ = 0;
  std::atomic<int> lost_replies_ = 0;
  std::mutex mutex_;
  std::string trap_;
  std::jthread thread_;
};

}  // namespace pgreshard::test

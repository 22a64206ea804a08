#include "tests/faults/proxy.hpp"

#include <fmt/format.h>

#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <list>
#include <system_error>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/files.hpp"

namespace pgreshard::test {
namespace {

constexpr int poll_milliseconds = 50;
constexpr int enabled = 1;

// Calls bind or connect. A failure shows at the socket's first use.
int create_loopback_socket(int port, int (*attach)(int, const sockaddr*, socklen_t)) {
  const int handle = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  setsockopt(handle, SOL_SOCKET, SO_REUSEADDR, &enabled, sizeof enabled);
  setsockopt(handle, IPPROTO_TCP, TCP_NODELAY, &enabled, sizeof enabled);
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  attach(handle, reinterpret_cast<const sockaddr*>(&address), sizeof address);
  return handle;
}

}  // namespace

Proxy::Proxy(const Fleet& fleet, const std::string& shard) : target_(fleet[shard].server().port()) {
  const int listener = create_loopback_socket(port_.number(), bind);
  if (listen(listener, SOMAXCONN) != 0) throw std::system_error(errno, std::generic_category());
  thread_ = std::jthread([=, this](const std::stop_token& stop) { serve(listener, stop); });

  const auto path = fleet.directory() / "pgreshard.yaml";
  write_file(path, boost::replace_all_copy(read_file(path), fmt::format(":{}/", target_),
                                           fmt::format(":{}/", port_.number())));
}

void Proxy::drop_reply_to(const std::string& text) {
  const std::scoped_lock lock(mutex_);
  trap_ = text;
}

void Proxy::serve(int listener, const std::stop_token& stop) {
  std::list<std::jthread> links;
  while (!stop.stop_requested()) {
    if (pollfd caller{listener, POLLIN, 0}; poll(&caller, 1, poll_milliseconds) > 0) {
      links.emplace_back(&Proxy::forward_bytes, this,
                         accept4(listener, nullptr, nullptr, SOCK_CLOEXEC), stop);
    }
  }
  close(listener);
}

void Proxy::forward_bytes(int client, const std::stop_token& stop) {
  const int born = generation_;
  const int server = create_loopback_socket(target_, connect);
  std::array<pollfd, 2> sides{{{client, POLLIN, 0}, {server, POLLIN, 0}}};
  std::string buffer(65536, '\0');
  bool trapped = false;
  while (!stop.stop_requested()) {
    if (poll(sides.data(), sides.size(), poll_milliseconds) <= 0) continue;
    if (born != generation_) {
      sides[0].fd = sides[1].fd = -1;
      continue;
    }
    const bool is_reply = sides[0].revents == 0;
    const ssize_t size = read(is_reply ? server : client, buffer.data(), buffer.size());
    if (size <= 0) break;
    if (is_reply && trapped) {
      ++lost_replies_;
      break;
    }
    trapped = trapped || matches_trigger_text(std::string_view(buffer).substr(0, size));
    send(is_reply ? client : server, buffer.data(), size, MSG_NOSIGNAL);
  }
  close(client);
  close(server);
}

bool Proxy::matches_trigger_text(std::string_view message) {
  const std::scoped_lock lock(mutex_);
  if (trap_.empty() || !message.contains(trap_)) return false;
  trap_.clear();
  return true;
}

}  // namespace pgreshard::test

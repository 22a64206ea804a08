#include "cli/dashboard/web_server.hpp"

#include <httplib.h>
#include <spdlog/spdlog.h>

#include "core/util/errors.hpp"

namespace pgreshard {
namespace {

constexpr int kHighestPort = 65535;
constexpr int kForbidden = 403;

bool is_loopback_host(const std::string& address) {
  static const std::regex loopback(R"((localhost|127(\.\d{1,3}){3}|\[::1\])(:\d{1,5})?)");
  return std::regex_match(address, loopback);
}

// Prevents DNS rebinding: another site's page can reach loopback through a name that resolves to
// it.
httplib::Server::HandlerResponse refuse_other_names(const httplib::Request& request,
                                                    httplib::Response& response) {
  if (is_loopback_host(request.get_header_value("Host"))) {
    return httplib::Server::HandlerResponse::Unhandled;
  }
  response.status = kForbidden;
  response.set_content("This listens on loopback: ask for it as localhost.\n", "text/plain");
  return httplib::Server::HandlerResponse::Handled;
}

void configure_server(httplib::Server& server) {
  server.set_default_headers(
      {{"Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'none'"},
       {"X-Content-Type-Options", "nosniff"},
       {"Cache-Control", "no-store"}});
  server.set_payload_max_length(0);
  // An idle connection would keep one of the few threads.
  server.set_keep_alive_max_count(1);
  server.set_keep_alive_timeout(1);
  // The library's SO_REUSEPORT would let two processes share a port unnoticed.
  server.set_socket_options([](socket_t socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
}

}  // namespace

WebServer::WebServer(const std::string& address, const WebPages& pages)
    : server_(std::make_unique<httplib::Server>()) {
  std::smatch parts;
  if (!std::regex_match(address, parts, std::regex(R"((\[(.+)\]|[^:]+):(\d{1,5}))")) ||
      std::stoi(parts[3]) > kHighestPort) {
    throw UsageError(
        fmt::format("--listen takes HOST:PORT, such as 127.0.0.1:9470, not \"{}\"", address));
  }
  configure_server(*server_);
  for (const auto& entry : pages) {
    server_->Get(entry.first, [page = entry.second](const httplib::Request& request,
                                                    httplib::Response& response) {
      response.set_content(page.render(request.get_param_value("name")), page.content_type);
    });
  }
  const std::string host = parts[parts[2].matched ? 2 : 1];
  const int expected = std::stoi(parts[3]);
  const int port = expected == 0                           ? server_->bind_to_any_port(host)
                   : server_->bind_to_port(host, expected) ? expected
                                                           : -1;
  if (port < 0) {
    throw UsageError(fmt::format(
        "cannot listen on {}: it is in use, or not this machine's; give another with --listen",
        address));
  }
  if (is_loopback_host(address)) {
    server_->set_pre_routing_handler(refuse_other_names);
  } else {
    spdlog::warn("there is no login: whoever reaches {} can read what it serves", address);
  }
  url_ = fmt::format("http://{}:{}/", parts.str(1), port);
  listener_ = std::async(std::launch::async, [this] { server_->listen_after_bind(); });
}

WebServer::~WebServer() {
  // stop() does nothing until the listener has begun.
  while (!server_->is_running() &&
         listener_.wait_for(std::chrono::milliseconds(1)) == std::future_status::timeout) {
  }
  server_->stop();
}

}  // namespace pgreshard

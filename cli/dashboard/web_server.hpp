#pragma once

#include <functional>
#include <future>
#include <map>
#include <memory>
#include <string>

namespace httplib {
class Server;
}

namespace pgreshard {

struct WebPage {
  std::string content_type;
  // Takes the query's `name`, if it has one. Called on several threads at once.
  std::function<std::string(const std::string& name)> render;
};
using WebPages = std::map<std::string, WebPage>;  // by path

// Answers GET requests for some paths, on threads of its own, while it lives.
class WebServer {
 public:
  // `address` is HOST:PORT, where port 0 takes a free one. Throws UsageError if it cannot listen.
  WebServer(const std::string& address, const WebPages& pages);
  ~WebServer();
  WebServer(const WebServer&) = delete;
  WebServer& operator=(const WebServer&) = delete;

  // "http://127.0.0.1:9470/"
  [[nodiscard]] const std::string& url() const { return url_; }

 private:
  std::unique_ptr<httplib::Server> server_;
  std::string url_;
  std::future<void> listener_;
};

}  // namespace pgreshard

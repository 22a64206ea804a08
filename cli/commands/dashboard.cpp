#include "cli/command.hpp"
#include "cli/dashboard/dashboard_state.hpp"
#include "cli/dashboard/metrics.hpp"
#include "cli/dashboard/static_pages.hpp"
#include "cli/dashboard/tenant_lookup.hpp"
#include "cli/output/output.hpp"
#include "core/util/system/interrupt.hpp"

namespace pgreshard {
namespace {

WebPage create_json_page(std::function<nlohmann::json(const std::string&)> answer) {
  return {"application/json; charset=utf-8", [answer = std::move(answer)](const std::string& name) {
            return format_json(answer(name));
          }};
}

class DashboardCommand : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"dashboard", "Serve a read-only web page, and Prometheus metrics at /metrics",
            "pgreshard dashboard --listen 127.0.0.1:8080"};
  }

  std::vector<Option> options() override {
    return {{"--listen", "HOST:PORT (default: 127.0.0.1:9470)", &address_}};
  }

  ExitCode run(const Invocation& invocation) override {
    using namespace std::chrono_literals;
    const Config config = invocation.load_config();
    const FleetWatch watch(config, {.directory = 1s, .shards = 15s});
    WebPages pages = create_static_pages();
    pages["/state"] =
        create_json_page([&](const std::string&) { return build_dashboard_state(watch); });
    pages["/tenant"] =
        create_json_page([&](const std::string& name) { return look_up_tenant(watch, name); });
    pages["/metrics"] = create_metrics_page(watch);
    const WebServer server(address_, pages);
    invocation.print({{"url", server.url()}},
                     fmt::format("The dashboard is at {} until Ctrl-C.", server.url()));
    try {
      for (;;) {
        sleep_interruptibly(1h);
      }
    } catch (const Interrupted&) {
      return ExitCode::done;
    }
  }

 private:
  std::string address_ = "127.0.0.1:9470";
};

const RegisterCommand<DashboardCommand> kDashboard;

}  // namespace
}  // namespace pgreshard

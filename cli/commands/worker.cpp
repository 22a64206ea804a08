#include "operations/scheduler/worker.hpp"

#include <spdlog/spdlog.h>

#include "cli/command.hpp"
#include "cli/dashboard/metrics.hpp"

namespace pgreshard {
namespace {

class WorkerCommand : public ReplicatingCommand {
 public:
  [[nodiscard]] Help help() const override {
    return {"worker", "Run due moves and periodic jobs until stopped; any number may run",
            "pgreshard worker --listen 127.0.0.1:9471"};
  }

  std::vector<Option> options() override {
    return {{"--listen", "Serve Prometheus metrics at HOST:PORT/metrics", &address_}};
  }

  ExitCode run(const Invocation& invocation) override {
    const Config config = invocation.load_config();
    std::optional<FleetWatch> watch;
    std::optional<WebServer> server;
    if (!address_.empty()) {
      watch.emplace(config, FleetWatch::Intervals{.directory = std::chrono::seconds(5)});
      server.emplace(address_, WebPages{{"/metrics", create_metrics_page(*watch)}});
      spdlog::info("metrics are at {}metrics", server->url());
    }
    run_worker(config);
    invocation.print({{"stopped", true}}, "The worker has stopped.");
    return ExitCode::done;
  }

 private:
  std::string address_;
};

const RegisterCommand<WorkerCommand> kWorker;

}  // namespace
}  // namespace pgreshard

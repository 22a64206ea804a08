#include "tests/support/fleet.hpp"

#include <fmt/format.h>

#include <catch2/catch.hpp>
#include <cstdlib>

#include "tests/support/files.hpp"
#include "tests/support/wait_until.hpp"

namespace pgreshard::test {
namespace {

Environment make_failpoint_environment(const std::string& point, const char* action,
                                       int hit_count) {
  return {{"PGRESHARD_FAILPOINT", fmt::format("{}:{}:{}", point, action, hit_count)}};
}

std::string format_transcript(const Arguments& arguments, const Outcome& outcome) {
  return fmt::format("$ pgreshard {}\n{}{}(exit code {})", fmt::join(arguments, " "), outcome.err,
                     outcome.out, outcome.code);
}

// No assertion on success, at which Catch would forget the transcript.
Outcome require_exit_code(int code, Outcome outcome) {
  if (outcome.code != code) FAIL("expected exit code " << code);
  return outcome;
}

}  // namespace

std::string get_binary_path() {
  const char* chosen = std::getenv("PGRESHARD_BINARY");
  return chosen != nullptr ? chosen : PGRESHARD_BINARY;
}

Fleet::Fleet(const FleetPlan& plan) : Fleet(plan, nullptr) {}

Fleet::Fleet(const FleetPlan& plan, const Fleet* original)
    : directory_(create_temp_directory()), config_(plan.config) {
  if (original != nullptr) {
    plans_ = plan.shards;
    for (const auto& shard : plans_) shards_.try_emplace(shard.name, &(*original)[shard.name]);
    configure(config_);
    return;
  }
  for (const auto& shard : plan.shards) add_shard(shard);
  (*this)[home()].run(plan.schema);
  (*this)[home()].grant_to_app();
}

void Fleet::configure(const std::string& config) {
  config_ = config;
  std::string text = "shards:\n";
  for (const auto& plan : plans_) {
    text += fmt::format("  {}: {{url: \"{}\"{}{}}}\n", plan.name, (*this)[plan.name].url(),
                        plan.keys.empty() ? "" : ", ", plan.keys);
  }
  write_file(directory_ / "pgreshard.yaml", text + config_ + "\n");
}

void Fleet::add_shard(const ShardPlan& plan) {
  Server& server = plan.server != nullptr ? *plan.server : Server::shared(plans_.size());
  shards_.try_emplace(plan.name, server, plan.options);
  plans_.push_back(plan);
  configure(config_);
}

Process Fleet::start(const Arguments& arguments, const Environment& environment) const {
  Launch launch{
      .command = {get_binary_path()}, .environment = environment, .directory = directory_};
  launch.command.append_range(arguments);
  return Process(launch);
}

Outcome Fleet::run(const Arguments& arguments, const Environment& environment) const {
  Outcome outcome = start(arguments, environment).wait();
  UNSCOPED_INFO(format_transcript(arguments, outcome));
  return outcome;
}

Outcome Fleet::expect(int code, const Arguments& arguments) const {
  return require_exit_code(code, run(arguments));
}

Outcome Fleet::expect_error(int exit_code, const std::string& error_code,
                            Arguments arguments) const {
  arguments.emplace_back("--json");
  Outcome outcome = expect(exit_code, arguments);
  if (!outcome.get_error_codes().contains(error_code)) FAIL("expected error code " << error_code);
  return outcome;
}

Outcome Fleet::expect_problem(int exit_code, const std::string& error_code,
                              const Arguments& arguments) const {
  Outcome outcome = expect(exit_code, arguments);
  if (!outcome.has_problem(error_code)) FAIL("expected error code " << error_code);
  return outcome;
}

nlohmann::json Fleet::json(Arguments arguments) const {
  arguments.emplace_back("--json");
  return ok(arguments).json();
}

Process Fleet::start_worker() const {
  Process worker = start({"worker"});
  REQUIRE(wait_until([&] { return worker.err().contains("is up"); }));
  return worker;
}

Process Fleet::freeze_at(const std::string& point, const Arguments& arguments,
                         int hit_count) const {
  Process process = start(arguments, make_failpoint_environment(point, "freeze", hit_count));
  process.wait_until_frozen();
  return process;
}

Outcome Fleet::kill_at(const std::string& point, const Arguments& arguments, int hit_count) const {
  return require_exit_code(
      killed_code, run(arguments, make_failpoint_environment(point, "kill-host", hit_count)));
}

std::string Fleet::find_leaked_objects() const {
  std::string found;
  for (const auto& [name, shard] : shards_) {
    for (const auto& object : shard.list_slots_and_publications()) {
      found += fmt::format("{} on {}\n", object, name);
    }
  }
  return found;
}

}  // namespace pgreshard::test

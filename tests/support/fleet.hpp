#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "tests/support/database.hpp"
#include "tests/support/process.hpp"

namespace pgreshard::test {

struct ShardPlan {
  std::string name;
  /// Options of CREATE DATABASE.
  std::string options;
  /// By default the Nth shard lives on the Nth shared server.
  Server* server = nullptr;
  /// More keys for the shard's YAML entry, such as "weight: 2".
  std::string keys;
};

struct FleetPlan {
  /// SQL that the owner runs on home. The other shards start empty.
  std::string schema;
  /// All of pgreshard.yaml but `shards`.
  std::string config = "tenant: {column: tenant_id}\n";
  /// The first is home.
  std::vector<ShardPlan> shards = {{"main"}, {"s1"}};
};

/// Fresh shards, and a directory with their pgreshard.yaml in which the real binary runs.
class Fleet {
 public:
  explicit Fleet(const FleetPlan& plan);

  const Database& operator[](const std::string& shard) const { return shards_.at(shard); }
  [[nodiscard]] const std::string& home() const { return plans_.front().name; }
  [[nodiscard]] const std::filesystem::path& directory() const { return directory_; }

  /// Replaces all of pgreshard.yaml but `shards`.
  void configure(const std::string& config);
  /// Adds an empty database, and lists it in pgreshard.yaml.
  void add_shard(const ShardPlan& plan);

  /// Runs pgreshard to its end. A failing test shows the output of its last commands.
  Outcome run(const Arguments& arguments, const Environment& environment = {}) const;
  /// The same, and fails the test on any other exit code.
  Outcome expect(int code, const Arguments& arguments) const;
  Outcome ok(const Arguments& arguments) const { return expect(0, arguments); }
  /// Adds --json, and requires `exit_code` and an error with `error_code` among the problems.
  Outcome expect_error(int exit_code, const std::string& error_code, Arguments arguments) const;
  /// The same for the text output, where a problem of any severity counts.
  Outcome expect_problem(int exit_code, const std::string& error_code,
                         const Arguments& arguments) const;
  /// Adds --json, requires exit code 0, and parses the output.
  nlohmann::json json(Arguments arguments) const;

  [[nodiscard]] Process start(const Arguments& arguments,
                              const Environment& environment = {}) const;
  /// Returns once the worker has registered itself.
  [[nodiscard]] Process start_worker() const;
  /// Returns the process frozen at a named point; `thaw` lets it go on.
  [[nodiscard]] Process freeze_at(const std::string& point, const Arguments& arguments,
                                  int hit_count = 1) const;
  /// Kills the command and its watchdog process at a failpoint, which the command must reach.
  Outcome kill_at(const std::string& point, const Arguments& arguments, int hit_count = 1) const;

  /// The slots and publications on all shards: `CHECK(fleet.find_leaked_objects() == "")`.
  [[nodiscard]] std::string find_leaked_objects() const;

 protected:
  /// With copies of the databases of `original`, or else as Fleet(plan) if that is null.
  Fleet(const FleetPlan& plan, const Fleet* original);

 private:
  std::filesystem::path directory_;
  std::string config_;
  std::vector<ShardPlan> plans_;
  std::map<std::string, Database> shards_;
};

/// The path of the pgreshard binary.
std::string get_binary_path();

}  // namespace pgreshard::test

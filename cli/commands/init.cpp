#include <fmt/format.h>
#include <fmt/os.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "cli/command.hpp"
#include "cli/output/terminal.hpp"
#include "planner/init/draft.hpp"

namespace pgreshard {
namespace {

class InitCommand : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"init", "Read the schema and draft the configuration",
            "pgreshard init --source postgresql://db0/shop --tenant-table accounts "
            "--shard s1=postgresql://db1/shop"};
  }

  std::vector<Option> options() override {
    return {{"--source", "The application's database; it becomes the shard main", &source_, true},
            {"--tenant-table", "The table whose primary key is the tenant", &tenant_table_},
            {"--tenant-column", "The column that holds the tenant", &tenant_column_},
            {"--shard", "A destination, as NAME=URL; may be repeated", &destinations_},
            {"--force", "Replace the configuration if it exists", &force_}};
  }

  ExitCode run(const Invocation& invocation) override {
    const std::string& path = invocation.config_path;
    if (tenant_table_.empty() && tenant_column_.empty()) {
      throw UsageError("give --tenant-table, or --tenant-column where there is no such table");
    }
    if (!force_ && std::filesystem::exists(path)) {
      throw UsageError(fmt::format("{} exists; pass --force to replace it, or -c FILE", path));
    }
    const std::vector<DraftedShard> shards = draft_shards();
    show_progress({.activity = "reading the schema"});
    Session session({shards.front().name, source_});
    const Draft draft = draft_tenancy(session, tenant_table_, tenant_column_);
    write(path, format_draft(shards, draft));
    report(invocation, shards, draft);
    return ExitCode::done;
  }

 private:
  [[nodiscard]] std::vector<DraftedShard> draft_shards() const {
    std::vector<DraftedShard> shards{draft_shard({"main", source_})};
    std::set<std::string> taken{"main", shards.front().url_env};
    for (const std::string& destination : destinations_) {
      const std::size_t equals = destination.find('=');
      if (equals == std::string::npos || equals + 1 == destination.size()) {
        throw UsageError("--shard takes NAME=URL");
      }
      const DraftedShard& shard = shards.emplace_back(
          draft_shard({destination.substr(0, equals), destination.substr(equals + 1)}));
      if (!taken.insert(shard.name).second ||
          (!shard.url_env.empty() && !taken.insert(shard.url_env).second)) {
        throw UsageError(fmt::format("--shard: the name {} is taken", shard.name));
      }
    }
    return shards;
  }

  static void write(const std::string& path, const std::string& text) {
    try {
      auto file = fmt::output_file(path);
      file.print("{}", text);
      file.close();
    } catch (const std::system_error& error) {
      throw UsageError(error.what());
    }
  }

  static void report(const Invocation& invocation, const std::vector<DraftedShard>& shards,
                     const Draft& draft) {
    std::string text = fmt::format("Wrote {}, with the reason for each guess as a comment.\n",
                                   invocation.config_path);
    nlohmann::json variables = nlohmann::json::object();
    for (const DraftedShard& shard : shards) {
      if (!shard.url_env.empty()) {
        variables[shard.name] = shard.url_env;
        text += fmt::format(
            "The URL of {} holds a password, so it is not in the file: put it in "
            "the environment variable {}.\n",
            shard.name, shard.url_env);
      }
    }
    if (!draft.read_only_tables.empty()) {
      text += fmt::format("These will be read-only on every shard but home: {}.\n",
                          fmt::join(draft.read_only_tables, ", "));
    }
    if (!draft.partly_read_only_tables.empty()) {
      text += fmt::format(
          "The rows with no tenant in these will be read-only on every shard but home: {}.\n",
          fmt::join(draft.partly_read_only_tables, ", "));
    }
    if (!draft.unique_per_shard.empty()) {
      text += fmt::format(
          "These will be unique within each shard only, so two shards can take the same value: {}. "
          "If that is wrong for one, remove it from accept.unique_per_shard.\n",
          fmt::join(draft.unique_per_shard, ", "));
    }
    const std::vector<std::string> undecided = draft.undecided();
    if (!undecided.empty()) {
      text += fmt::format("Marked UNDECIDED, for you to decide: {}.\n", fmt::join(undecided, ", "));
    }
    invocation.print({{"file", invocation.config_path},
                      {"undecided", undecided},
                      {"read_only", draft.read_only_tables},
                      {"partly_read_only", draft.partly_read_only_tables},
                      {"unique_per_shard", draft.unique_per_shard},
                      {"url_env", variables}},
                     text + "Next: pgreshard check");
  }

  std::string source_;
  std::string tenant_table_;
  std::string tenant_column_;
  std::vector<std::string> destinations_;
  bool force_ = false;
};

const RegisterCommand<InitCommand> kInitCommand;

}  // namespace
}  // namespace pgreshard

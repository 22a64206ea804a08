#include "operations/migrate/dump_schema.hpp"

#include <nlohmann/json.hpp>

#include "cli/command.hpp"

namespace pgreshard {
namespace {

class DumpSchemaCommand : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"dump-schema",
            "Print the application's schema without pgreshard's objects, for a test database",
            "pgreshard dump-schema > db/structure.sql"};
  }

  std::vector<Option> options() override {
    return {{"--shard", "The shard to read; by default home", &shard_}};
  }

  ExitCode run(const Invocation& invocation) override {
    const Config config = invocation.load_config();
    const ShardConfig& shard = shard_.empty() ? config.default_home() : config.shard(shard_);
    std::string script = dump_application_schema(config, shard);
    script.erase(script.find_last_not_of('\n') + 1);
    invocation.print({{"shard", shard.name}, {"schema", script}}, script);
    return ExitCode::done;
  }

 private:
  std::string shard_;
};

const RegisterCommand<DumpSchemaCommand> kDumpSchema;

}  // namespace
}  // namespace pgreshard

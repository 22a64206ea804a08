#include <fmt/format.h>

#include <iostream>
#include <iterator>
#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/output/query_output.hpp"
#include "core/directory/routes/splits.hpp"
#include "core/ownership/schema_reader.hpp"
#include "operations/query/fleet_query.hpp"

namespace pgreshard {
namespace {

class QueryCommand : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"query", "Answer a read-only query over all shards",
            "pgreshard query \"SELECT status, count(*) FROM orders GROUP BY 1\""};
  }

  std::vector<Option> options() override {
    return {{"SQL", "One SELECT; - reads it from standard input", &sql_, true},
            {"--csv", "Print CSV with a header, in which a spreadsheet finds no formula", &csv_},
            {"--raw", "With --csv: print exactly what COPY does", &raw_},
            {"--explain", "Print what would run where, and read no rows", &explain_}};
  }

  ExitCode run(const Invocation& invocation) override {
    if (csv_ && invocation.json) {
      throw UsageError("give --csv or --json, not both");
    }
    if (raw_ && !csv_) {
      throw UsageError("--raw needs --csv");
    }
    const Config config = invocation.load_config();
    Directory directory(config);
    Session home(config.shard(directory.installation().home), {kQueryLabel});
    const std::shared_ptr<const ShardingSchema> sharding_schema =
        read_sharding_schema(home, config, load_splits(directory, SplitState::split));
    const FleetQuery query{config, directory, home, *sharding_schema, read_sql()};
    if (explain_) {
      explain(invocation, explain_query(query));
      return ExitCode::done;
    }
    using enum QueryOutput::Format;
    const QueryOutput::Format csv_format = raw_ ? raw_csv : csv;
    QueryOutput output(invocation.json ? json : csv_ ? csv_format : table);
    try {
      run_query(query,
                [&](Session& session, const std::string& sql) { output.fetch(session, sql); });
    } catch (const SqlError& error) {
      // Running it again would divide by zero again.
      if (error.is(sqlstate::kDataException)) {
        throw UsageError(error.what());
      }
      throw;
    }
    output.print();
    return ExitCode::done;
  }

 private:
  [[nodiscard]] std::string read_sql() const {
    constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
    const std::string sql =
        sql_ == "-" ? std::string(std::istreambuf_iterator<char>(std::cin), {}) : sql_;
    return sql.substr(sql.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  }

  static void explain(const Invocation& invocation, const QueryExplanation& explanation) {
    nlohmann::json list = nlohmann::json::array();
    std::string text = fmt::format("Way: {}\n", explanation.way);
    for (const QueryExplanation::Step& step : explanation.steps) {
      list.push_back({{"shard", step.shard}, {"sql", step.sql}});
      text += fmt::format("on {}: {}\n", step.shard, step.sql);
    }
    invocation.print({{"way", explanation.way}, {"steps", list}}, text);
  }

  std::string sql_;
  bool csv_ = false;
  bool raw_ = false;
  bool explain_ = false;
};

const RegisterCommand<QueryCommand> kQuery;

}  // namespace
}  // namespace pgreshard

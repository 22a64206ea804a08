#include "planner/statistics/write_sample.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>

#include "core/model/ids.hpp"
#include "core/ownership/scope.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/interrupt.hpp"

namespace pgreshard {
namespace {

constexpr int kMaxSampledLines = 50'000;
constexpr int kMaxSampledLine = 3000;
// A long value names no tenant, and would push the column that does off the line.
constexpr const char* kLongValue = R"(\]:'(?:[^']|''){255}(?:[^']|'')*')";
constexpr std::chrono::seconds kSlotTimeout{30};

Lsn start_sampling(Session& session, const std::string& slot) {
  try {
    const DeadlineGuard limit(session, Clock::now() + kSlotTimeout);
    return Lsn::parse(
        session
            .query("SELECT lsn FROM pg_create_logical_replication_slot($1, 'test_decoding', true)",
                   {slot})
            .front()
            .view(0));
  } catch (const TimedOut&) {
    throw RetryableError(
        "sample.blocked",
        fmt::format("cannot sample the writes of {} until its long writing transactions have ended",
                    session.name()));
  }
}

}  // namespace

WriteSample::WriteSample(const Endpoint& shard, Duration period) {
  Session session(shard);
  const std::string slot =
      session.run("SELECT 'pgreshard_sample_' || pg_backend_pid()").front().text(0);
  const Lsn start = start_sampling(session, slot);
  const Clock::time_point started = Clock::now();
  sleep_interruptibly(period);
  const Lsn end = Lsn::parse(session.run("SELECT pg_current_wal_flush_lsn()").front().view(0));
  const std::chrono::duration<double> lasted = Clock::now() - started;

  // The server buffers the lines, and beyond work_mem they count against temp_file_limit.
  session.run("SET work_mem = '256MB'");
  // A logical message may hold any bytes, also invalid ones.
  const Rows lines = session.query(
      "SELECT lsn, CASE WHEN data LIKE 'message:%' THEN '' "
      "ELSE left(regexp_replace(data, $5, ']:null', 'g'), $4) END "
      "FROM pg_logical_slot_peek_changes($1, $2, $3, "
      "'skip-empty-xacts', '1') LIMIT $3",
      {slot, end.text(), std::to_string(kMaxSampledLines), std::to_string(kMaxSampledLine),
       kLongValue});
  session.query("SELECT pg_drop_replication_slot($1)", {slot});
  Lsn reached{start.value + 1};
  bool is_ours = false;
  for (const Row& line : lines) {
    reached = std::max(reached, Lsn::parse(line.view(0)));
    const std::string_view text = line.view(1);
    is_ours = !text.starts_with("COMMIT") &&
              (is_ours || text.starts_with("table pgreshard.own_transactions: "));
    if (std::optional<DecodedChange> change = is_ours ? std::nullopt : decode_change(text)) {
      changes_[change->table].push_back(std::move(*change));
    }
  }
  const double share_read = lines.size() < kMaxSampledLines
                                ? 1
                                : static_cast<double>(reached.value - start.value) /
                                      static_cast<double>(end.value - start.value);
  rate_per_change_ = 1 / (lasted.count() * share_read);
}

std::map<std::string, double> WriteSample::compute_tenant_rates(
    Session& shard, const ShardingSchema& sharding_schema) const {
  std::map<std::string, double> totals;
  for (const ClassifiedTable* table : sharding_schema.with_role(TableRole::tenant)) {
    for (const auto& [tenant, rate] :
         rates(shard, *table, build_part_expression(sharding_schema, *table, "t"))) {
      totals[tenant] += rate;
    }
  }
  return totals;
}

std::map<std::string, double> WriteSample::rates(Session& shard, const Table& table,
                                                 const std::string& expression) const {
  std::set<std::string> read;
  std::vector<std::string> definitions;
  for (const Column& column : table.columns) {
    // A path's condition names its columns without quotes.
    if (expression.contains(column.name) || expression.contains(quote_name(column.name))) {
      read.insert(column.name);
      definitions.push_back(fmt::format("{} {}", quote_name(column.name), column.base_type));
    }
  }
  nlohmann::json rows = nlohmann::json::array();
  for (const Leaf& leaf : table.leaves) {
    const auto found = changes_.find(leaf.name);
    if (found == changes_.end()) {
      continue;
    }
    for (const DecodedChange& change : found->second) {
      nlohmann::json& row = rows.emplace_back(nlohmann::json::object());
      for (const auto& [column, value] : change.values) {
        if (read.contains(column)) {
          row[column] = value;
        }
      }
    }
  }
  std::map<std::string, double> rates;
  if (rows.empty()) {
    return rates;
  }
  for (const Row& row : shard.query(
           fmt::format("SELECT ({})::text, count(*) FROM json_to_recordset($1) t({}) GROUP BY 1",
                       expression, join_with_commas(definitions)),
           {rows.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)})) {
    if (!row.is_null(0)) {
      rates[row.text(0)] = row.real(1) * rate_per_change_;
    }
  }
  return rates;
}

}  // namespace pgreshard

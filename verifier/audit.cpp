#include "verifier/audit.hpp"

#include <fmt/format.h>

#include <utility>
#include "core/ownership/fence_state.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

constexpr std::size_t kQueriesPerStatement = 50;
constexpr std::int64_t kChunksPerAuditQuery = 32;

std::int64_t get_audit_chunk_bytes(const Config& config) {
  return config.move.chunk_size * kChunksPerAuditQuery;
}

std::string query_name(const AuditedShard& shard, const TableQuery& query) {
  return fmt::format("{} {:x}", shard.name(), std::hash<std::string>()(query.sql));
}

}  // namespace

std::string AuditedFleet::selects(const AuditedShard& shard, const ClassifiedTable& table) const {
  return tenants.empty() ? "true" : Scope(shard.sharding_schema, tenants).selects(table, "t");
}

// Ranges of pages need no index, and are read in order.
std::vector<TableChunk> AuditedFleet::chunks(const AuditedShard& shard,
                                             const ClassifiedTable& table) const {
  constexpr std::int64_t kBlockBytes = 8192;
  const std::int64_t bytes = get_audit_chunk_bytes(config);
  if (!tenants.empty() || table.bytes <= bytes) {
    return {{selects(shard, table), table.bytes}};
  }
  std::vector<TableChunk> found;
  for (std::int64_t start = 0; start < table.bytes; start += bytes) {
    std::string condition = fmt::format("t.ctid >= '({},0)'", start / kBlockBytes);
    if (start + bytes < table.bytes) {
      condition += fmt::format(" AND t.ctid < '({},0)'", (start + bytes) / kBlockBytes);
    }
    found.push_back({condition, bytes});
  }
  return found;
}

std::vector<Rows> run_table_queries(const AuditedFleet& fleet, const AuditedShard& shard,
                                    const std::vector<TableQuery>& queries) {
  AuditProgress& progress = fleet.progress;
  RateLimiter rate_limiter(fleet.config.throttle.max_rate);
  std::vector<Rows> results;
  std::vector<std::string> parts;
  std::vector<std::string> names;
  std::int64_t bytes = 0;
  for (std::size_t i = 0; i < queries.size(); ++i) {
    if (std::string name = query_name(shard, queries[i]); !progress.passed.contains(name)) {
      parts.push_back(fmt::format("SELECT *, {} FROM ({}) part", i, queries[i].sql));
      names.push_back(std::move(name));
      bytes += queries[i].bytes;
    }
    const bool is_full =
        parts.size() == kQueriesPerStatement || bytes > fleet.config.move.chunk_size;
    if (parts.empty() || (!is_full && i + 1 < queries.size())) {
      continue;
    }
    // Every run executes at least one query, so that it makes progress under any deadline.
    if (progress.bytes_read >= get_audit_chunk_bytes(fleet.config) &&
        Clock::now() >= progress.deadline) {
      progress.ran_out_of_time = true;
      break;
    }
    rate_limiter.wait();
    results.push_back(shard.session->run(fmt::to_string(fmt::join(parts, " UNION ALL "))));
    if (results.back().empty()) {
      progress.passed.insert_range(names);
    }
    progress.bytes_read += bytes;
    rate_limiter.consume(std::exchange(bytes, 0));
    parts.clear();
    names.clear();
  }
  return results;
}

std::string build_live_row_condition(const ShardingSchema& sharding_schema,
                                     const ClassifiedTable& table) {
  if (table.role != TableRole::tenant) {
    return "true";
  }
  // The subquery hides the guards' columns, because a path's condition may use the same names.
  const std::string copies = fmt::format(
      "SELECT FROM (SELECT tenant AS pgreshard_tenant FROM pgreshard.guards "
      "WHERE (has_copy OR tenant = ANY ({})) AND state NOT IN ('open', 'armed', 'closed')) copied",
      quote_literal(format_array(to_strings(table.replicated_for))));
  const std::string owner = build_part_expression(sharding_schema, table, "t");
  const std::string not_copied =
      fmt::format("NOT EXISTS ({} WHERE copied.pgreshard_tenant = {})", copies, owner);
  // A partial copy may hold a row before the parent that says whose it is.
  return get_paths_to_parts(table).empty() ? not_copied
                                           : fmt::format("{} AND (NOT {} OR {} IS NOT NULL)",
                                                         not_copied, kIsReceivingRows, owner);
}

}  // namespace pgreshard

#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "core/directory/directory.hpp"
#include "core/ownership/scope.hpp"
#include "core/postgres/connection/session.hpp"
#include "core/util/errors.hpp"
#include "core/util/rate_limiter.hpp"

// The audits of a fleet, each a file in audits/. They only read, and moves may run meanwhile.
namespace pgreshard {

struct AuditedShard {
  std::unique_ptr<Session> session;
  std::shared_ptr<const ShardingSchema> sharding_schema;  // its own
  bool is_home = false;

  [[nodiscard]] const std::string& name() const { return session->name(); }
};

// The current audit's progress through the tables.
struct AuditProgress {
  Deadline deadline = kNoDeadline;
  std::set<std::string> passed;  // queries that found nothing, in this run or one that it continues
  std::int64_t bytes_read = 0;
  bool ran_out_of_time = false;
};

// As much of a table as one statement reads, so that no snapshot lasts long.
struct TableChunk {
  std::string condition;  // on the row `t`
  std::int64_t bytes = 0;
};

struct AuditedFleet {
  const Config& config;
  Directory& directory;
  std::vector<AuditedShard> shards;  // those that answered
  Tenants tenants;                   // the only ones to look at; none means all
  mutable AuditProgress progress;

  // A condition on the row `t` of one of the shard's tables.
  [[nodiscard]] std::string selects(const AuditedShard& shard, const ClassifiedTable& table) const;
  // The same rows, in chunks.
  [[nodiscard]] std::vector<TableChunk> chunks(const AuditedShard& shard,
                                               const ClassifiedTable& table) const;
};

// These four heed AuditedFleet::tenants.
Problems audit_routes(const AuditedFleet& fleet);
Problems audit_stray_rows(const AuditedFleet& fleet);
Problems audit_foreign_keys(const AuditedFleet& fleet);
Problems audit_replicated_parent_rows(const AuditedFleet& fleet);

Problems audit_fences(const AuditedFleet& fleet);
Problems audit_reference_tables(const AuditedFleet& fleet);
Problems audit_sequences(const AuditedFleet& fleet);
Problems audit_unique_values(const AuditedFleet& fleet);
Problems audit_slots(const AuditedFleet& fleet);

// A query that reads a chunk of a table, and returns rows only for faults.
struct TableQuery {
  const ClassifiedTable* table = nullptr;
  std::string sql;
  std::int64_t bytes = 0;
};

// Runs queries that have the same columns, many small ones to a statement, within the configured
// rate. Each row of the results ends with one more column: the index of its query. Skips those that
// have passed, and stops early once the time is up.
std::vector<Rows> run_table_queries(const AuditedFleet& fleet, const AuditedShard& shard,
                                    const std::vector<TableQuery>& queries);

// A condition that holds while rows are being copied to the shard, and so may be ahead of their
// parents.
inline constexpr const char* kIsReceivingRows =
    "(EXISTS (SELECT FROM pgreshard.guards WHERE state IN ('incoming', 'arriving')) "
    "OR EXISTS (SELECT FROM pgreshard.copy_streams))";

// A condition that excludes the row `t` if it is a replicated parent row, or part of a partial or
// an old copy.
std::string build_live_row_condition(const ShardingSchema& sharding_schema,
                                     const ClassifiedTable& table);

}  // namespace pgreshard

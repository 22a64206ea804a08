#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/directory/routes/routes.hpp"
#include "core/ownership/references.hpp"
#include "core/ownership/shared/shared_row_set.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/interrupt.hpp"
#include "verifier/audit.hpp"
#include "verifier/checksum/comparer.hpp"
#include "verifier/checksum/differences.hpp"

// Each shard's reference tables equal home's, and a split tenant's replicated parent rows equal
// their owner's. Both follow with a lag, so a row is reported only if it differs in two passes and
// the shard's version did not change between them.
namespace pgreshard {
namespace {

// Far more than the lag of a stream that works.
constexpr Duration kReferenceLag = std::chrono::seconds(4);
constexpr std::size_t kMaxRememberedRows = 100000;

using ObservedDifference =
    std::tuple<const ClassifiedTable*, RowDifference::Kind, Key, std::int64_t>;

// Rows that one shard writes, and another keeps a copy of.
struct Replica {
  const AuditedShard* origin;
  const AuditedShard* shard;
  Scope scope;  // with no tenant for reference tables
  std::vector<const ClassifiedTable*> tables;
};

void compare_replica(const AuditedFleet& fleet, const Replica& replica,
                     const Comparer::Found& found) {
  SessionPool original(fleet.config.shard(replica.origin->name()), 1);
  SessionPool copy(fleet.config.shard(replica.shard->name()), 1);
  Comparer comparer(replica.scope, original, copy, found);
  RateLimiter rate_limiter(fleet.config.throttle.max_rate);
  for (const ChunkBatch& batch : plan_checksum_chunks(
           *replica.origin->session, replica.scope, replica.tables, fleet.config.move.chunk_size)) {
    rate_limiter.wait();
    rate_limiter.consume(comparer.compare(batch, 0, "").bytes);
  }
}

std::set<ObservedDifference> find_initial_differences(const AuditedFleet& fleet,
                                                      const Replica& replica) {
  std::set<ObservedDifference> seen;
  compare_replica(fleet, replica,
                  [&](CopyPair&, const ClassifiedTable& table, const RowDifferences& rows) {
                    for (const RowDifference& row : rows) {
                      if (seen.size() < kMaxRememberedRows) {
                        seen.emplace(&table, row.kind, row.key, row.copy_hash);
                      }
                    }
                  });
  return seen;
}

// A row that home has deleted stays for as long as the shard's own rows reference it.
RowDifferences exclude_referenced_rows(CopyPair& pair, const ClassifiedTable& table,
                                       RowDifferences rows) {
  Keys extra;
  for (const RowDifference& row : rows) {
    if (row.kind == RowDifference::Kind::extra) {
      extra.push_back(row.key);
    }
  }
  if (!extra.empty()) {
    const Keys found =
        pair.session(kCopy)
            .run(fmt::format("SELECT {} FROM {} t WHERE {} AND NOT {}",
                             format_column_list(get_identity_columns(table), "t"), table.relation(),
                             build_identity_condition(table, extra, "t"),
                             build_unreferenced_condition(pair.scope().sharding_schema(), table)))
            .values();
    const std::set<Key> needed(found.begin(), found.end());
    std::erase_if(rows, [&](const RowDifference& row) { return needed.contains(row.key); });
  }
  return rows;
}

Problems find_persistent_differences(const AuditedFleet& fleet, const Replica& replica,
                                     const std::set<ObservedDifference>& seen) {
  const bool is_split = !replica.scope.tenants().empty();
  DifferenceReport report;
  const auto found = [&](CopyPair& pair, const ClassifiedTable& table, const RowDifferences& rows) {
    RowDifferences lasting = is_split ? rows : exclude_referenced_rows(pair, table, rows);
    std::erase_if(lasting, [&](const RowDifference& row) {
      return !seen.contains({&table, row.kind, row.key, row.copy_hash});
    });
    if (!lasting.empty()) {
      report.add(pair, table, lasting);
    }
  };
  compare_replica(fleet, replica, found);
  Problems problems = report.problems(
      replica.shard->name(),
      is_split ? "run `pgreshard resume`, and keep a worker running; a row that its owner has "
                 "deleted stays until the rows that point at it are deleted too"
               : "run `pgreshard install`, and keep a worker running");
  for (Problem& problem : problems) {
    problem.code = is_split ? "lent-rows" : "reference-tables";
  }
  return problems;
}

// In any other state, a move is writing the rows or has not finished replicating them.
bool holds_parent_replica(const AuditedShard& shard, const Split& split) {
  return shard.session
             ->query(
                 "SELECT bool_or(tenant = $1 AND state = 'away') AND bool_or(state = 'open') "
                 "FROM pgreshard.guards WHERE tenant = ANY ($2)",
                 {split.tenant.text, format_array(to_strings(list_parts(split)))})
             .front()
             .view(0) == "t";
}

std::vector<Replica> list_parent_row_replicas(const AuditedFleet& fleet,
                                              const AuditedShard& origin) {
  std::vector<Replica> replicas;
  for (const Split& split : origin.sharding_schema->splits) {
    if ((!fleet.tenants.empty() && intersect(list_parts(split), fleet.tenants).empty()) ||
        find_routes(fleet.directory, {split.tenant}).front().write != origin.name()) {
      continue;
    }
    const SharedRowSet rows = make_parent_row_set(origin.sharding_schema, split.tenant);
    for (const AuditedShard& shard : fleet.shards) {
      if (!rows.tables.empty() && holds_parent_replica(shard, split)) {
        replicas.push_back({&origin, &shard, rows.scope, rows.tables});
      }
    }
  }
  return replicas;
}

Problems audit_replicas(const AuditedFleet& fleet, const std::vector<Replica>& replicas) {
  const Deadline began = Clock::now();
  std::vector<std::pair<const Replica*, std::set<ObservedDifference>>> suspects;
  for (const Replica& replica : replicas) {
    if (auto seen = find_initial_differences(fleet, replica); !seen.empty()) {
      suspects.emplace_back(&replica, std::move(seen));
    }
  }
  if (!suspects.empty()) {
    // A stream that has just started compares each copy in turn, which takes about as long as this
    // did.
    sleep_interruptibly(kReferenceLag + 2 * std::chrono::ceil<Duration>(Clock::now() - began));
  }
  Problems problems;
  for (const auto& [replica, seen] : suspects) {
    problems.append_range(find_persistent_differences(fleet, *replica, seen));
  }
  return problems;
}

}  // namespace

Problems audit_reference_tables(const AuditedFleet& fleet) {
  const auto home = std::ranges::find_if(fleet.shards, &AuditedShard::is_home);
  if (home == fleet.shards.end()) {
    return {};
  }
  const SharedRowSet rows = make_reference_row_set(home->sharding_schema);
  std::vector<Replica> replicas;
  for (const AuditedShard& shard : fleet.shards) {
    if (!shard.is_home && !rows.tables.empty()) {
      replicas.push_back({&*home, &shard, rows.scope, rows.tables});
    }
  }
  return audit_replicas(fleet, replicas);
}

Problems audit_replicated_parent_rows(const AuditedFleet& fleet) {
  std::vector<Replica> replicas;
  for (const AuditedShard& origin : fleet.shards) {
    replicas.append_range(list_parent_row_replicas(fleet, origin));
  }
  return audit_replicas(fleet, replicas);
}

}  // namespace pgreshard

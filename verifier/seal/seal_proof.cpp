#include "verifier/seal/seal_proof.hpp"

#include <fmt/format.h>

#include <tuple>

#include "core/util/rate_limiter.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/parallel.hpp"
#include "verifier/checksum/comparer.hpp"
#include "verifier/checksum/constraints.hpp"
#include "verifier/checksum/differences.hpp"
#include "verifier/seal/seal.hpp"

namespace pgreshard {
namespace {

// A condition on the row `t`: it was written after the snapshot in `column` of its tenant's guard.
// It is `fallback` where the guard has no snapshot, which must be the value that fails the proof.
RowFilter make_written_since_filter(Session& shard, const Scope& scope, const std::string& column,
                                    bool fallback) {
  const Rows oldest = shard.query(
      fmt::format("SELECT min(pg_snapshot_xmin({0})), every({0} IS NOT NULL) "
                  "FROM unnest($1::text[]) tenant LEFT JOIN pgreshard.guards USING (tenant)",
                  column),
      {format_array(to_strings(scope.tenants()))});
  // Only recent rows pay for the lookup of their guard.
  const std::string is_recent =
      oldest.front().boolean(1)
          ? build_written_since_condition(fmt::format("{0}:{0}:", oldest.front().view(0)))
          : "true";
  return [&scope, column, fallback, is_recent](const ClassifiedTable& table) {
    return fmt::format(
        "CASE WHEN {0} THEN coalesce((SELECT {1} FROM (SELECT {2}) pgreshard_row(pgreshard_part), "
        "LATERAL (SELECT {3} FROM pgreshard.guards WHERE tenant = pgreshard_part "
        "AND {3} IS NOT NULL) pgreshard_guard), {4}) ELSE false END",
        is_recent, is_written_since_expression("pgreshard_guard." + column),
        build_part_expression(scope.sharding_schema(), table, "t"), column, fallback);
  };
}

// A row that was hidden from a foreign key is unchanged, but has a new xmin.
constexpr const char* kIsNotRestored =
    " AND NOT EXISTS (SELECT FROM pgreshard.row_restorations r WHERE r.xmin = t.xmin)";

class DiscrepancyCollector {
 public:
  // Records the rows on `side` that have one of `keys` and meet `condition`, by tenant.
  void add(CopyPair& pair, std::size_t side, const ClassifiedTable& table, const Keys& keys,
           const std::string& condition, const std::string& label) {
    if (keys.empty()) {
      return;
    }
    Session& session = pair.session(side);
    const std::string part = build_part_expression(pair.scope().sharding_schema(), table, "t");
    const std::string from = fmt::format("FROM {} t WHERE {}", table.relation(),
                                         all_of({build_identity_condition(table, keys, "t"),
                                                 pair.scope().holds(table, "t"), condition}));
    for (const Row tenant : session.run(fmt::format("SELECT DISTINCT {} {}", part, from))) {
      const Rows found = session.run(build_count_and_sample_query(
          table, fmt::format("{} AND {} IS NOT DISTINCT FROM {}", from, part,
                             tenant.is_null(0) ? "NULL" : quote_literal(tenant.view(0)))));
      // A row with several ownership paths may name a tenant outside the scope.
      const bool is_known = !tenant.is_null(0) && pair.scope().has(tenant.view(0));
      for (const TenantId& id : is_known ? Tenants{{tenant.text(0)}} : pair.scope().tenants()) {
        Finding& finding = findings_[{id, table.name.display(), label}];
        finding.table = &table;
        finding.row_count += found.front().integer(0);
        finding.sample = found.front().text(1);
      }
    }
  }

  [[nodiscard]] CopyDiscrepancies describe_findings() const {
    CopyDiscrepancies discrepancies;
    for (const auto& [key, finding] : findings_) {
      const auto& [tenant, table, label] = key;
      std::string& text = discrepancies[tenant];
      text += fmt::format("{}{} ({}: {})", text.empty() ? "" : "; ", table, label,
                          describe_sample(*finding.table, finding.row_count, finding.sample));
    }
    return discrepancies;
  }

 private:
  struct Finding {
    const ClassifiedTable* table = nullptr;
    std::int64_t row_count = 0;
    std::string sample;
  };
  std::map<std::tuple<TenantId, std::string, std::string>, Finding> findings_;
};

Keys select_keys_of_kind(const RowDifferences& rows, RowDifference::Kind kind) {
  Keys keys;
  for (const RowDifference& row : rows) {
    if (row.kind == kind) {
      keys.push_back(row.key);
    }
  }
  return keys;
}

void compare_slices(const Config& config, const Scope& scope,
                    const std::vector<const ClassifiedTable*>& tables, Session& planning_session,
                    Comparer& comparer, const std::string& snapshot) {
  const std::vector<ChunkBatch> batches =
      plan_checksum_chunks(planning_session, scope, tables, config.move.chunk_size);
  RateLimiter rate_limiter(config.throttle.max_rate);
  for_each_item(
      batches.size(), comparer.parallelism(), [&](std::size_t item, std::size_t worker_index) {
        rate_limiter.wait();
        rate_limiter.consume(comparer.compare(batches[item], worker_index, snapshot).bytes);
      });
}

}  // namespace

CopyDiscrepancies find_unequal_copies(const Config& config, const Scope& scope, SessionPool& owner,
                                      SessionPool& old_shard, const std::string& snapshot) {
  DiscrepancyCollector collector;
  Comparer comparer(scope, owner, old_shard,
                    [&](CopyPair& pair, const ClassifiedTable& table, const RowDifferences& rows) {
                      using enum RowDifference::Kind;
                      for (const RowDifference::Kind kind : {missing, extra, changed}) {
                        collector.add(pair, kind == missing ? kOriginal : kCopy, table,
                                      select_keys_of_kind(rows, kind), "true",
                                      std::string(get_kind_name(kind)));
                      }
                    });
  compare_slices(config, scope, scope.sharding_schema().with_role(TableRole::tenant), old_shard[0],
                 comparer, snapshot);
  return collector.describe_findings();
}

CopyDiscrepancies find_rows_missing_on_owner(
    const Config& config, const Scope& scope, const std::vector<const ClassifiedTable*>& tables,
    SessionPool& owner, SessionPool& old_shard,
    const std::function<std::string(const ClassifiedTable&)>& build_condition) {
  DiscrepancyCollector collector;
  Comparer comparer(scope, owner, old_shard,
                    [&](CopyPair& pair, const ClassifiedTable& table, const RowDifferences& rows) {
                      using enum RowDifference::Kind;
                      for (const RowDifference::Kind kind : {extra, changed}) {
                        collector.add(pair, kCopy, table, select_keys_of_kind(rows, kind),
                                      build_condition(table), std::string(get_kind_name(kind)));
                      }
                    });
  compare_slices(config, scope, tables, old_shard[0], comparer, "");
  return collector.describe_findings();
}

CopyDiscrepancies find_writes_since_cutover(const Config& config, const Scope& scope,
                                            SessionPool& owner, SessionPool& old_shard) {
  const RowFilter is_new_on_owner = make_written_since_filter(owner[0], scope, "opened_in", false);
  const RowFilter is_late = make_written_since_filter(old_shard[0], scope, "closed_in", true);
  const RowFilter is_unchanged_on_owner = [&](const ClassifiedTable& table) {
    return "NOT " + is_new_on_owner(table);
  };
  DiscrepancyCollector collector;
  Comparer comparer(
      scope, owner, old_shard,
      [&](CopyPair& pair, const ClassifiedTable& table, const RowDifferences& rows) {
        using enum RowDifference::Kind;
        collector.add(pair, kOriginal, table, select_keys_of_kind(rows, missing),
                      is_unchanged_on_owner(table), "deleted since");
        collector.add(pair, kCopy, table, select_keys_of_kind(rows, changed), "true",
                      "written since");
        // The other extra rows are those that the owner has updated or deleted.
        collector.add(pair, kCopy, table, select_keys_of_kind(rows, extra),
                      is_late(table) + kIsNotRestored, "written since");
      },
      is_unchanged_on_owner);
  compare_slices(config, scope, scope.sharding_schema().with_role(TableRole::tenant), old_shard[0],
                 comparer, "");
  return collector.describe_findings();
}

}  // namespace pgreshard

#include "planner/init/referenced_tables.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/ownership/references.hpp"
#include "core/ownership/scope.hpp"
#include "planner/init/frameworks.hpp"
#include "planner/sql/reference_sample.hpp"

namespace pgreshard {
namespace {

constexpr double kSampledReferrerRows = 10'000;
// A seed script may load a whole database in one transaction.
constexpr std::int64_t kMinJointTransactions = 2;
constexpr std::int64_t kMinLaterTransactions = 10;
// A few tenants may each point at another country by chance.
constexpr std::int64_t kMinUnsharedRowsIfWritten = 20;
constexpr std::int64_t kMinUnsharedRows = 100;

// The columns of planner/sql/reference_sample.sql.
struct ReferenceSample {
  std::int64_t row_count = 0;
  std::int64_t shared_row_count = 0;
  std::int64_t tenant_count = 0;
  std::int64_t joint_transaction_count = 0;
  std::int64_t later_transaction_count = 0;
  std::string error;
};

std::string build_referrer_sample(const ShardingSchema& sharding_schema, const Table& table,
                                  const ClassifiedTable& from, const ForeignKey& key) {
  return fmt::format(
      "SELECT ROW(target.tableoid, target.ctid)::text, pgreshard_tenant::text, target.xmin, "
      "pgreshard_xmin FROM (SELECT {0} AS pgreshard_tenant, t.xmin AS pgreshard_xmin, {1} "
      "FROM {2} t TABLESAMPLE SYSTEM ({3}) REPEATABLE (0) LIMIT {4}) pointing "
      "JOIN {5} target ON {6} WHERE pgreshard_tenant IS NOT NULL",
      build_owner_expression(sharding_schema, from, "t"), format_column_list(key.columns, "t"),
      from.relation(), 100 * kSampledReferrerRows / std::max(from.rows, kSampledReferrerRows),
      2 * kSampledReferrerRows, table.relation(),
      build_foreign_key_join(key, table, "pointing", "target"));
}

ReferenceSample sample_references(Session& session, const ShardingSchema& sharding_schema,
                                  const Table& table, const std::vector<Referrer>& referrers) {
  std::vector<std::string> queries;
  for (const Referrer& referrer : referrers) {
    const ClassifiedTable* from = sharding_schema.find(referrer.table->name);
    if (from == nullptr) {
      return {.error = fmt::format("the rule of {} does not fit", referrer.table->name.display())};
    }
    queries.push_back(build_referrer_sample(sharding_schema, table, *from, *referrer.key));
  }
  try {
    const Rows rows = session.run(
        fmt::format(fmt::runtime(sql::reference_sample), fmt::join(queries, " UNION ALL ")));
    const Row row = rows.front();
    return {row.integer(0), row.integer(1), row.integer(2), row.integer(3), row.integer(4)};
  } catch (const SqlError& error) {
    return {.error = error.what()};
  }
}

// Empty if nothing shows that the application writes the table as it runs.
std::string describe_writes(const WriteCounters& counters, const Table& table,
                            const ReferenceSample& sample) {
  if (is_active_storage_blobs(table)) {
    return "Active Storage writes a blob for each upload";
  }
  if (sample.joint_transaction_count >= kMinJointTransactions) {
    return fmt::format(
        "{} transactions wrote both a row of it and a tenant's row that points at it",
        sample.joint_transaction_count);
  }
  if (counters.is_written_often(table)) {
    return fmt::format("pg_stat_user_tables counts {} changes to it",
                       counters.get_change_count(table));
  }
  if (sample.later_transaction_count >= kMinLaterTransactions &&
      !counters.is_never_written(table)) {
    return fmt::format("{} transactions wrote it after tenants had rows",
                       sample.later_transaction_count);
  }
  return {};
}

bool is_proven_unshared(const Table& table, const ReferenceSample& sample, bool is_written) {
  if (sample.shared_row_count > 0) {
    return false;
  }
  if (is_active_storage_blobs(table)) {
    return true;
  }
  return sample.tenant_count > 1 &&
         (sample.joint_transaction_count >= kMinJointTransactions ||
          (!looks_like_lookup(table) &&
           sample.row_count >= (is_written ? kMinUnsharedRowsIfWritten : kMinUnsharedRows)));
}

}  // namespace

ViaRule make_reverse_via_rule(const Referrer& referrer) {
  ViaRule rule{.table = {referrer.table->name}};
  for (std::size_t i = 0; i < referrer.key->columns.size(); ++i) {
    rule.join.emplace_back(referrer.key->target_columns[i], referrer.key->columns[i]);
  }
  return rule;
}

DraftedRule draft_referenced_table(Session& session, const ShardingSchema& sharding_schema,
                                   const WriteCounters& counters, const Table& table,
                                   const std::vector<Referrer>& referrers) {
  const ReferenceSample sample = sample_references(session, sharding_schema, table, referrers);
  const std::string writes = describe_writes(counters, table, sample);
  const std::string sharing = sample.error.empty()
                                  ? fmt::format("tenants share {} of {} sampled rows",
                                                sample.shared_row_count, sample.row_count)
                                  : "it could not be sampled: " + sample.error;
  const TableRule reference{{table.name}, TableRole::reference};
  TableRule owned{{table.name}};
  std::ranges::transform(referrers, std::back_inserter(owned.via), make_reverse_via_rule);

  if (writes.empty() && counters.is_never_written(table)) {
    return {reference, fmt::format("{} points at it, and pg_stat_user_tables counts no write to it",
                                   referrers.front().table->name.display())};
  }
  if (is_proven_unshared(table, sample, !writes.empty())) {
    return {owned, fmt::format("{}{}{}; a row that nothing points at stays behind", writes,
                               writes.empty() ? "" : ", and ", sharing)};
  }
  if (!writes.empty() && sample.shared_row_count > 0) {
    return {reference,
            fmt::format("{}, and {}. As reference, only home accepts those writes. Otherwise give "
                        "each tenant its own rows, or use copy_referenced if no row ever changes",
                        writes, sharing),
            false};
  }
  if (writes.empty() && (sample.shared_row_count > 0 || looks_like_lookup(table))) {
    return {reference,
            fmt::format("{}, and nothing shows that tenants write it",
                        sample.shared_row_count > 0 ? sharing : "looks like a lookup table")};
  }
  return {
      owned,
      fmt::format("{} points at it; {}, and {}. Use this rule if tenants write their own rows, "
                  "or reference if they share them",
                  referrers.front().table->name.display(),
                  writes.empty() ? "the statistics do not show who writes it" : writes, sharing),
      false};
}

}  // namespace pgreshard

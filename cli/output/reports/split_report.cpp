#include "cli/output/reports/split_report.hpp"

#include <fmt/format.h>

#include "cli/output/output.hpp"
#include "core/model/action.hpp"
#include "core/util/sql_text.hpp"
#include "planner/split/split_draft.hpp"

namespace pgreshard {
namespace {

struct SplitTables {
  std::vector<std::string> bucketed;
  std::vector<std::string> replicated;
  std::vector<std::string> staying;
};

SplitTables list_split_tables(const Config& config, const SplitPlan& plan) {
  Session shard(config.shard(plan.base_shard));
  const Scope base(read_schema_with_split(shard, config, plan.split), {plan.split.tenant});
  SplitTables tables;
  for (const ClassifiedTable* table : base.sharding_schema().with_role(TableRole::tenant)) {
    auto& unsplit = base.has_replicated_parents(*table) ? tables.replicated : tables.staying;
    (is_bucketed(base.sharding_schema(), *table, plan.split.tenant) ? tables.bucketed : unsplit)
        .push_back(table->name.display());
  }
  return tables;
}

std::map<TenantId, std::int64_t> count_rows_by_bucket(const Config& config, const SplitPlan& plan) {
  std::map<TenantId, std::int64_t> rows;
  for (const auto& [name, buckets] : plan.group_buckets_by_shard(plan.present)) {
    Session shard(config.shard(name));
    rows.merge(count_bucket_rows(
        shard, Scope(read_schema_with_split(shard, config, plan.split), buckets)));
  }
  return rows;
}

Actions describe_split_actions(const Config& config, const SplitPlan& plan,
                               const SplitTables& tables) {
  Actions actions;
  for (const ShardConfig& shard : config.shards) {
    if (plan.is_new) {
      actions.push_back({shard.name, "fence each bucket of " + join_with_commas(tables.bucketed),
                         "SHARE ROW EXCLUSIVE on those tables, for a moment"});
    }
  }
  for (const auto& [to, expected] : plan.group_buckets_by_shard(plan.expected)) {
    for (const auto& [from, present] : plan.group_buckets_by_shard(plan.present)) {
      if (const Tenants moving = intersect(expected, present); from != to && !moving.empty()) {
        actions.push_back({to, fmt::format("move {} buckets here from {}", moving.size(), from),
                           "each bucket's advisory lock in turn, for at most max_pause"});
      }
    }
  }
  return actions;
}

}  // namespace

void print_split_plan(const Invocation& invocation, const Config& config, const SplitPlan& plan) {
  const SplitTables tables = list_split_tables(config, plan);
  std::map<TenantId, std::int64_t> rows = count_rows_by_bucket(config, plan);
  std::map<std::string, std::int64_t> totals;
  nlohmann::json buckets = nlohmann::json::array();
  std::vector<std::vector<std::string>> lines{{"BUCKET", "ROWS", "FROM", "TO"}};
  for (std::size_t i = 0; i < plan.expected.size(); ++i) {
    const TenantId name = format_bucket_name(plan.split.tenant, static_cast<int>(i));
    totals[plan.expected[i]] += rows[name];
    buckets.push_back(
        {{"bucket", i}, {"rows", rows[name]}, {"from", plan.present[i]}, {"to", plan.expected[i]}});
    lines.push_back({name.text, std::to_string(rows[name]), plan.present[i], plan.expected[i]});
  }
  std::string text = format_table(lines) + "\n";
  for (const auto& [shard, total] : totals) {
    text += fmt::format("{} would hold {} rows.\n", shard, total);
  }
  const auto list = [](const auto& names) {
    return names.empty() ? "none" : join_with_commas(names);
  };
  text += fmt::format(
      "In buckets: {}.\nWritten on {}, and replicated to the others: {}.\nOn {} only: {}.\n\n",
      list(tables.bucketed), plan.base_shard, list(tables.replicated), plan.base_shard,
      list(tables.staying));
  print_dry_run(
      invocation, describe_split_actions(config, plan, tables),
      {{"tenant", plan.split.tenant.text},
       {"by", plan.split.by()},
       {"buckets", buckets},
       {"rows", totals},
       {"tables",
        {{"bucketed", tables.bucketed}, {"lent", tables.replicated}, {"staying", tables.staying}}}},
      text);
}

}  // namespace pgreshard

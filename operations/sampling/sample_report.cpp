#include "operations/sampling/sample_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

struct FindingText {
  std::string_view code;
  std::string_view cause;  // follows "3 of 100 transactions"
  std::string_view remedy;
};

FindingText get_finding_text(FindingKind kind) {
  switch (kind) {
    case FindingKind::two_tenants:
      return {"sample.two-tenants", "wrote rows of two or more tenants",
              "use one transaction for each tenant, with an outbox row if they depend on each "
              "other; or list the tenants under placement.together"};
    case FindingKind::two_buckets:
      return {"sample.two-buckets", "wrote rows of two or more parts of a split tenant",
              "use one transaction for each value of the split key, and another for the rows that "
              "are in no bucket"};
    case FindingKind::tenant_and_reference:
      return {"sample.tenant-and-reference",
              "wrote a tenant's rows and reference rows, which only home accepts",
              "write the reference rows on home in a transaction of their own; or, if they belong "
              "to the tenant, give their table a column or via rule"};
    case FindingKind::copy_referenced_update:
      return {"sample.copy-referenced-update",
              "updated a copy_referenced row, which is immutable once a tenant has begun to move",
              "insert a new row instead; or make the table reference, or give it a via rule"};
    case FindingKind::unowned_row:
      return {"sample.unowned-row",
              "wrote a row that no rule owns, which no move copies and only one shard has",
              "add a via path that reaches such rows; where the tenant column is NULL, set nulls: "
              "reference or nulls: local"};
    case FindingKind::sign_up:
      return {"sample.sign-up",
              "created a tenant and wrote reference rows or another new tenant, which works only "
              "on home",
              "run sign-ups on home and move the tenant afterwards; before you use `pgreshard "
              "place`, write the reference rows in a transaction of their own"};
    case FindingKind::unattached_row:
      return {"sample.unattached-row",
              "wrote a row that no tenant's row referenced at the time; it does not move until one "
              "does",
              "write it on the shard of the tenant that will reference it, if possible in the same "
              "transaction as the reference"};
  }
  std::unreachable();
}

Problem describe_finding_group(const SampleReport::GroupKey& key,
                               const SampleReport::FindingGroup& group,
                               std::int64_t transaction_count) {
  const auto& [kind, tables] = key;
  const FindingText text = get_finding_text(kind);
  return {std::string(text.code),
          tables.empty() ? "other combinations of tables" : join_with_commas(tables),
          fmt::format("{} of {} transactions {}{}", group.transaction_count, transaction_count,
                      text.cause,
                      group.example_tenants.empty()
                          ? ""
                          : fmt::format(" (for example {})", describe(group.example_tenants))),
          std::string(text.remedy),
          is_failure(kind) ? Problem::Severity::error : Problem::Severity::warning};
}

}  // namespace

std::string_view get_finding_code(FindingKind kind) {
  return get_finding_text(kind).code;
}

void SampleReport::add_transaction(const ShardingSchema& sharding_schema,
                                   const std::vector<TransactionFinding>& transaction_findings) {
  ++transaction_count;
  if (std::ranges::any_of(transaction_findings, is_failure, &TransactionFinding::kind)) {
    ++failing_transaction_count;
  }
  for (const TransactionFinding& finding : transaction_findings) {
    GroupKey key{finding.kind, {}};
    for (const std::size_t table : finding.tables) {
      key.second.push_back(sharding_schema.tables.at(table).name.display());
    }
    std::ranges::sort(key.second);
    if (findings.size() >= kMaxFindingGroups && !findings.contains(key)) {
      key.second.clear();
    }
    FindingGroup& group = findings[key];
    if (group.transaction_count++ == 0) {
      group.example_tenants = finding.example_tenants;
    }
  }
}

Problems SampleReport::list_problems() const {
  std::vector<std::pair<GroupKey, FindingGroup>> groups(findings.begin(), findings.end());
  std::ranges::stable_sort(groups, std::greater{},
                           [](const auto& group) { return group.second.transaction_count; });
  Problems problems;
  for (const auto& [key, group] : groups) {
    problems.push_back(describe_finding_group(key, group, transaction_count));
  }
  problems.append_range(limitations);
  for (const auto& [table, count] : unresolved_row_counts) {
    problems.push_back(
        {"sample.unresolved-rows", table,
         fmt::format("the owners of {} written rows could not be determined, so the sample did "
                     "not classify those writes",
                     count),
         "review the transactions that write this table in bulk, or change the owner of its parent "
         "rows",
         Problem::Severity::warning});
  }
  if (transaction_count == 0 && !has_errors(limitations)) {
    problems.push_back(
        {"sample.empty", shard,
         fmt::format("no transaction wrote a sampled table in {}, so the sample is inconclusive",
                     format_duration(duration)),
         "sample for longer, while the application writes to this database"});
  }
  return problems;
}

}  // namespace pgreshard

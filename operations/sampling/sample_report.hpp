#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/util/errors.hpp"
#include "core/util/units.hpp"
#include "operations/sampling/transaction_classifier.hpp"

namespace pgreshard {

// What `check --sample-writes` saw. It holds no value of a row but tenants.
struct SampleReport {
  struct FindingGroup {
    std::int64_t transaction_count = 0;
    Tenants example_tenants;
  };
  // The tables are sorted, and empty in the group for the combinations beyond kMaxFindingGroups.
  using GroupKey = std::pair<FindingKind, std::vector<std::string>>;
  static constexpr std::size_t kMaxFindingGroups = 200;

  std::string shard;
  Duration duration{0};
  std::int64_t transaction_count = 0;  // that wrote a sampled table
  std::int64_t failing_transaction_count = 0;
  std::int64_t row_count = 0;
  std::map<GroupKey, FindingGroup> findings;
  std::map<std::string, std::int64_t> unresolved_row_counts;  // by table
  // What the sample missed. An error means that it did not run for its whole duration.
  Problems limitations;

  void add_transaction(const ShardingSchema& sharding_schema,
                       const std::vector<TransactionFinding>& transaction_findings);

  [[nodiscard]] bool is_conclusive() const {
    return transaction_count > 0 && !has_errors(limitations);
  }
  // The findings, the most frequent first, and then the limitations.
  [[nodiscard]] Problems list_problems() const;
};

// Such as "sample.two-tenants".
std::string_view get_finding_code(FindingKind kind);

}  // namespace pgreshard

#include <fmt/format.h>

#include "core/ownership/scope.hpp"
#include "planner/check_context.hpp"
#include "planner/uncovered_rows.hpp"

namespace pgreshard {
namespace {

constexpr int kOwnerlessSample = 10'000;

void check_ownerless_rows(const CheckContext& context, Findings& findings) {
  const ShardingSchema& sharding_schema = *context.sharding_schema;
  if (context.read_rows) {
    findings.add(
        sample_uncovered_rows(*context.origin().session, sharding_schema, kOwnerlessSample));
  }
  for (const ClassifiedTable* table : sharding_schema.with_role(TableRole::tenant)) {
    const bool expected = context.phase == CheckPhase::check || !table->paths.empty();
    if (!context.read_rows || !expected || table->bytes == 0 ||
        !sharding_schema.can_be_ownerless(*table) ||
        (sharding_schema.has_reference_rows(*table) && sharding_schema.has_one_owner(*table))) {
      continue;
    }
    const Rows counts = context.origin().session->query(
        fmt::format("SELECT count(*) - count({}), count(*) FROM (SELECT * FROM {} LIMIT {}) sample "
                    "WHERE ({}\n) IS NOT TRUE",
                    build_owner_expression(sharding_schema, *table, "sample"), table->relation(),
                    kOwnerlessSample,
                    table->ownerless_condition.empty() ? "false" : table->ownerless_condition),
        {});
    if (counts.front().integer(0) > 0) {
      findings.add(table->paths.empty() ? Problem::Severity::note : Problem::Severity::warning,
                   table->name.display(),
                   fmt::format("{} of {} sampled rows belong to no tenant, and will stay on {}",
                               counts.front().integer(0), counts.front().integer(1),
                               context.origin().name()),
                   table->paths.empty() ? "" : "if they should move, add a path to its via rule");
    }
  }
}

const RegisterCheck kOwnerlessRows("ownerless-rows", check_ownerless_rows);

}  // namespace
}  // namespace pgreshard

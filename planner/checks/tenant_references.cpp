#include "planner/check_context.hpp"
#include "planner/cross_tenant_references.hpp"

namespace pgreshard {
namespace {

void check_tenant_references(const CheckContext& context, Findings& findings) {
  if (context.phase == CheckPhase::check) {
    for (const InspectedShard& shard : context.shards) {
      findings.add(sample_cross_tenant_references(
          *shard.session, *shard.classification.sharding_schema, shard.installed));
    }
  } else if (context.read_rows) {
    const CrossTenantReferences links = find_cross_tenant_references(
        *context.origin().session, {context.sharding_schema, context.tenants});
    findings.add(links.problems);
    if (links.within_scope) {
      findings.require_shared_cutover();
    }
  }
}

const RegisterCheck kTenantReferences("tenant-references", check_tenant_references);

}  // namespace
}  // namespace pgreshard

#include "mover/quarantine.hpp"

#include <spdlog/spdlog.h>

#include "copier/apply/rejection.hpp"
#include "mover/stages/stages.hpp"

namespace pgreshard {

Problems quarantine_rejected_tenants(LeasedMove& move, const PreconditionError& error) {
  const auto* rejected = dynamic_cast<const RejectedRows*>(&error);
  // An old copy cannot be deleted and copied again: it is what a rollback returns to.
  if (rejected == nullptr || move.record().together || move.record().reverses) {
    return {};
  }
  move.reload();
  recover_cutovers(move);
  const Tenants tenants = move.record().get_copying_tenants();
  if (tenants.size() < 2) {
    return {};
  }
  move.progress().advance("finding the tenants whose rows are rejected");
  Session source(move.config().shard(move.record().source));
  const std::map<TenantId, Problem> causes =
      find_rejected_tenants(move.get_stream_config(), move.read_scope(source, tenants), *rejected);
  if (causes.size() == tenants.size()) {
    return {};
  }
  std::map<TenantId, std::string> alarms;
  Problems problems;
  for (const auto& [tenant, found] : causes) {
    const std::string cause = fmt::format("was quarantined: {}: {}", found.object, found.cause);
    spdlog::warn("move {}, {} {}", move.record().id.value, describe(Tenants{tenant}), cause);
    problems.push_back({found.code, describe(Tenants{tenant}), cause, found.remedy});
    alarms[tenant] = cause + "; " + found.remedy;
  }
  request_quarantine(move.directory(), move.lease().get_fencing_token(), alarms);
  return problems;
}

}  // namespace pgreshard

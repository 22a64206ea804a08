#include "core/directory/directory.hpp"

#include "planner/check_context.hpp"
#include "planner/unlisted_shards.hpp"

namespace pgreshard {
namespace {

// Other commands open the directory for themselves, and stop at the first of these problems.
void check_directory(const CheckContext& context, Findings& findings) {
  if (context.phase != CheckPhase::check) {
    return;
  }
  try {
    Directory directory(context.config);
    const std::optional<Installation> installation = directory.find_installation();
    if (!installation) {
      findings.note("the directory", "does not exist yet", "`pgreshard install` creates it");
      return;
    }
    findings.add(find_unlisted_shards(context.config, directory));
    for (const InspectedShard& shard : context.shards) {
      if (installation->find(shard.name()) == nullptr) {
        findings.note(shard.name(), "is not in the directory yet", "`pgreshard install` adds it");
      }
    }
  } catch (const ConnectionLost& error) {
    findings.error("the directory", error.what(), "start its server, or correct its URL");
  } catch (const PreconditionError& refusal) {
    findings.add(refusal.problems());
  }
}

const RegisterCheck kDirectoryCheck("directory", check_directory);

}  // namespace
}  // namespace pgreshard

#include "planner/ddl_observers.hpp"

#include "planner/check_context.hpp"
#include "planner/separate_directory.hpp"

namespace pgreshard {
namespace {

void check_ddl_observers(const CheckContext& context, Findings& findings) {
  const auto check_database = [&](Session& database) {
    findings.add(check_publications(database, context.config.accept));
    findings.add(check_event_triggers(database, context.config.accept));
  };
  for (const InspectedShard& shard : context.shards) {
    check_database(*shard.session);
  }
  if (const std::unique_ptr<Session> directory = connect_to_separate_directory(context)) {
    check_database(*directory);
  }
}

const RegisterCheck kDdlObservers("ddl-observers", check_ddl_observers);

}  // namespace
}  // namespace pgreshard

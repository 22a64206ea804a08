#include "planner/ddl_observers.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/util/spelling.hpp"
#include "core/util/sql_text.hpp"
#include "planner/sql/firing_event_triggers.hpp"
#include "planner/sql/publications_of_our_tables.hpp"

namespace pgreshard {
namespace {

bool lists_name(const std::vector<std::string>& accepted, const std::string& name) {
  return std::ranges::contains(accepted, name) ||
         std::ranges::contains(accepted, format_display_name(name));
}

}  // namespace

Problems check_publications(Session& database, const AcceptConfig& accept) {
  Problems problems;
  for (const Row row : database.run(std::string(sql::publications_of_our_tables))) {
    const std::string name = row.text(0);
    if (!lists_name(accept.publications, name)) {
      problems.push_back(
          {"publications.includes-pgreshard",
           fmt::format("the publication {} on {}", format_display_name(name), database.name()),
           fmt::format("is {}, so a subscriber that lacks pgreshard's tables would stop",
                       row.boolean(1) ? "FOR ALL TABLES" : "FOR TABLES IN SCHEMA pgreshard"),
           fmt::format("if all its subscribers have or ignore the tables of schema pgreshard, list "
                       "{} under accept.publications; otherwise, as a superuser: {}",
                       format_yaml_scalar(name), row.view(2))});
    }
  }
  return problems;
}

Problems check_event_triggers(Session& database, const AcceptConfig& accept) {
  Problems problems;
  for (const Row row : database.run(std::string(sql::firing_event_triggers))) {
    const std::string name = row.text(0);
    if (lists_name(accept.triggers, name)) {
      continue;
    }
    const std::string object =
        fmt::format("the event trigger {} on {}", format_display_name(name), database.name());
    if (row.is_null(1)) {
      problems.push_back(
          {"triggers.event-trigger-not-silenced", object,
           fmt::format("would fire for pgreshard's DDL, because the role {} may not set "
                       "session_replication_role",
                       row.view(2)),
           fmt::format("list {} under accept.triggers, or: "
                       "GRANT SET ON PARAMETER session_replication_role TO {};",
                       format_yaml_scalar(name), row.view(2))});
    } else {
      problems.push_back(
          {"triggers.event-trigger", object,
           fmt::format("is ENABLE {}, so it would fire for pgreshard's DDL, also during a cutover",
                       row.view(1)),
           fmt::format("list {} under accept.triggers, or: ALTER EVENT TRIGGER {} ENABLE;",
                       format_yaml_scalar(name), row.view(3))});
    }
  }
  return problems;
}

}  // namespace pgreshard

#include <fmt/format.h>

#include "core/util/spelling.hpp"
#include "core/util/sql_text.hpp"
#include "planner/check_context.hpp"
#include "planner/sql/firing_triggers.hpp"

namespace pgreshard {
namespace {

void check_triggers(const CheckContext& context, Findings& findings) {
  for (const InspectedShard& shard : context.shards) {
    for (const Row& row : shard.session->query(std::string(sql::firing_triggers),
                                               {format_copied_table_oids(shard)})) {
      const QualifiedName table{row.text(0), row.text(1)};
      const std::string name = row.text(3);
      if (!is_accepted(context.config.accept.triggers, table, name)) {
        findings.error(
            fmt::format("{} on {}", table.display(), shard.name()),
            fmt::format("the {} {} is ENABLE {}, so it would fire for the rows that pgreshard "
                        "copies and deletes",
                        to_lower_case(row.view(2)), format_display_name(name), row.view(4)),
            fmt::format("list {} under accept.triggers, or: ALTER TABLE {} ENABLE {} {};",
                        format_yaml_scalar(name), table.display(), row.view(2),
                        format_display_name(name)));
      }
    }
  }
}

const RegisterCheck kTriggers("triggers", check_triggers);

}  // namespace
}  // namespace pgreshard

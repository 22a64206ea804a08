#include "copier/references/temporal_targets.hpp"

#include <fmt/format.h>

#include <set>

#include "copier/backfill/row_transfer.hpp"
#include "core/ownership/references.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {

TemporalTargets prepare_temporal_targets(Session& source, Session& destination,
                                         const ClassifiedTable& table,
                                         const std::vector<std::string>& key_columns,
                                         const std::string& condition) {
  const auto select_keys = [&](Session& session, const std::string& rows) {
    return session.run(build_select_sql(table, key_columns, rows)).values();
  };
  Keys keys = select_keys(source, condition);
  const std::string is_present = build_values_condition(table, key_columns, keys, "t");
  const std::string is_outdated =
      all_of({joins_values(table, key_columns, true, keys, "t"), "NOT " + is_present});
  Keys outdated_keys = select_keys(destination, is_outdated);
  if (!outdated_keys.empty()) {
    if (table.role != TableRole::reference) {
      throw PreconditionError(Problem{
          "conflict.period", table.name.display(),
          fmt::format("the row {} on {} overlaps a row of {} with another period, which the "
                      "tenant's rows refer to",
                      describe(key_columns, outdated_keys.front()), destination.name(),
                      source.name()),
          fmt::format("give the row the same period on {} and {}, and run the command again",
                      source.name(), destination.name())});
    }
    destination.run(build_delete_sql(table, is_outdated));
  }
  const std::set<Key> present_keys(std::from_range, select_keys(destination, is_present));
  std::erase_if(keys, [&](const Key& key) { return present_keys.contains(key); });
  return {std::move(keys), std::move(outdated_keys)};
}

}  // namespace pgreshard

#include "copier/shared/action_log.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "core/postgres/cursor.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

std::string build_action_source(const SharedRowSet& rows) {
  return "pgreshard.referential_actions WHERE row_set = " + quote_literal(rows.name);
}

std::string build_expired_condition(Duration retention) {
  return fmt::format("stored_at < now() - interval '{} ms'", retention.count());
}

std::string build_has_id(const Keys& ids) {
  return fmt::format("id IN (SELECT given_0::uuid FROM {})", build_values_relation(ids, 1));
}

std::vector<LoggedAction> load_actions(Session& shard, const std::vector<std::string>& columns,
                                       const Keys& ids) {
  std::string values;
  for (const std::string_view object : {"old_values", "new_values"}) {
    for (const std::string& column : columns) {
      values += fmt::format(", {} ->> {}", object, quote_literal(column));
    }
  }
  std::vector<LoggedAction> actions;
  // A column that was renamed since is not in the log. Its rows stay, and are reported.
  for (const Row row :
       shard.run(fmt::format("SELECT id, new_values IS NULL{} FROM pgreshard.referential_actions "
                             "WHERE {} ORDER BY number",
                             values, build_has_id(ids)))) {
    const Key all = row.values();
    const auto middle = all.end() - std::ssize(columns);
    actions.push_back({row.text(0), Key(all.begin() + 2, middle),
                       row.boolean(1) ? std::nullopt : std::optional(Key(middle, all.end()))});
  }
  return actions;
}

}  // namespace

KeyChange make_key_change(const ClassifiedTable& table, const std::vector<LoggedAction>& actions) {
  return {&table,
          {std::from_range, actions | std::views::transform(&LoggedAction::old_values)},
          actions.front().new_values};
}

void receive_actions(Session& origin, Session& shard, const SharedRowSet& rows,
                     const std::string& previous_snapshot) {
  const std::string is_new = previous_snapshot.empty()
                                 ? "true"
                                 : fmt::format(
                                       "transaction >= pg_snapshot_xmin({0}) AND NOT "
                                       "pg_visible_in_snapshot(transaction, {0})",
                                       quote_literal(previous_snapshot));
  for_each_batch(
      origin,
      fmt::format(
          "SELECT id, table_name, old_values, new_values, new_row FROM {} AND {} ORDER BY number",
          build_action_source(rows), is_new),
      [&](const Keys& actions) {
        shard.run(fmt::format(
            "INSERT INTO pgreshard.referential_actions "
            "(id, row_set, table_name, old_values, new_values, new_row, is_pending) "
            "SELECT given_0::uuid, {}, given_1, given_2::jsonb, given_3::jsonb, given_4::json, "
            "true "
            "FROM {} ORDER BY given_position ON CONFLICT DO NOTHING",
            quote_literal(rows.name), build_values_relation(actions, actions.front().size())));
      });
}

void for_each_action_run(Session& shard, const SharedRowSet& rows, const std::string& condition,
                         const std::function<void(const ActionRun&)>& each) {
  const auto is_same_run = [](const Key& first, const Key& second) {
    return std::ranges::equal(first | std::views::drop(1), second | std::views::drop(1));
  };
  for_each_batch(
      shard,
      fmt::format(
          "SELECT id, table_name, transaction IS DISTINCT FROM pg_current_xact_id_if_assigned(), "
          "new_values IS NULL FROM {} AND {} ORDER BY number",
          build_action_source(rows), condition),
      [&](const Keys& entries) {
        for (const auto run : entries | std::views::chunk_by(is_same_run)) {
          const auto table = std::ranges::find(
              rows.tables, run.front()[1], [](const Table* other) { return other->name.quoted(); });
          if (table != rows.tables.end()) {
            each({*table, run.front()[2] == "t",
                  load_actions(shard, get_referenced_columns(rows.get_schema(), **table),
                               {std::from_range, run})});
          }
        }
      });
}

void prune_origin_actions(Session& origin, const SharedRowSet& rows, Duration retention,
                          const std::string& first_kept_transaction) {
  origin.run(
      fmt::format("DELETE FROM pgreshard.referential_actions WHERE row_set IN ({0}, '') AND {1} "
                  "AND transaction < {2}; DELETE FROM pgreshard.row_restorations WHERE {1}",
                  quote_literal(rows.name), build_expired_condition(retention),
                  quote_literal(first_kept_transaction)));
}

void prune_received_actions(Session& origin, Session& shard, const SharedRowSet& rows,
                            Duration retention) {
  for_each_batch(
      shard,
      fmt::format("SELECT id FROM {} AND NOT is_pending AND {}", build_action_source(rows),
                  build_expired_condition(retention)),
      [&](const Keys& ids) {
        const Rows kept = origin.run(
            fmt::format("SELECT id FROM {} AND {}", build_action_source(rows), build_has_id(ids)));
        shard.run(fmt::format("DELETE FROM {} AND {} AND NOT {}", build_action_source(rows),
                              build_has_id(ids), build_has_id(kept.values())));
      });
}

}  // namespace pgreshard

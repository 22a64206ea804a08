#include "copier/apply/change_apply.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "copier/backfill/row_transfer.hpp"
#include "core/model/partition_pruning.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

using Entries = std::vector<const ChangeSet::Entry*>;
using FieldKind = pgoutput::Field::Kind;

// The values of a packed tuple, without its unchanged fields.
Key get_streamed_values(std::string_view tuple) {
  pgoutput::Fields fields;
  pgoutput::unpack(tuple, fields);
  Key values;
  values.reserve(fields.size());
  for (const pgoutput::Field& field : fields) {
    if (field.kind == FieldKind::text) {
      values.emplace_back(field.text);
    } else if (field.kind == FieldKind::null) {
      values.emplace_back();
    }
  }
  return values;
}

// A row in which one of these changes is deleted and inserted again.
bool is_fixed(const Table& table, const Column& column) {
  return column.identity_always || std::ranges::any_of(table.indexes, [&](const Index& index) {
           return (index.unique || index.exclusion) &&
                  std::ranges::contains(index.inputs, column.name);
         });
}

// Updates rows that were sent with the same columns. Returns the rows that need another method:
// those new to the scope, and those in which a fixed column changed.
Entries update_rows(Session& destination, const Scope& scope, const ClassifiedTable& table,
                    const std::vector<std::string>& sent, const Entries& entries) {
  std::vector<std::string> assignments;
  std::vector<std::string> tests{scope.holds(table, "t")};
  for (std::size_t i = 0; i < sent.size(); ++i) {
    const Column& column = table.column(sent[i]);
    const std::string present = format_column_list({column.name}, "t");
    const std::string value = build_value_expression(i, column);
    if (std::ranges::contains(table.key, column.name)) {
      tests.push_back(column.equals(present, value));
      continue;
    }
    if (is_fixed(table, column)) {
      tests.push_back(
          fmt::format("COALESCE({0}::text COLLATE \"C\" = {1}::text, "
                      "num_nulls({0}, {1}) = 2)",
                      present, value));
    }
    if (!column.identity_always) {
      assignments.push_back(fmt::format("{} = {}", quote_name(column.name), value));
    }
  }
  if (assignments.empty()) {
    return entries;
  }
  Keys rows;
  rows.reserve(entries.size());
  for (const ChangeSet::Entry* entry : entries) {
    rows.push_back(get_streamed_values(entry->row));
  }
  for (std::size_t i = 0; i < sent.size(); ++i) {
    if (auto pruning = build_pruning_condition(table, table.column(sent[i]), rows, i, "t")) {
      tests.push_back(std::move(*pruning));
    }
  }
  Entries left = entries;
  // The planner knows nothing of the keys' order, and would read a whole table for a tenth of it.
  for (const Row& row : destination.run(
           fmt::format("SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; "
                       "UPDATE {} t SET {} FROM {} WHERE {} RETURNING given.given_position; "
                       "RESET enable_hashjoin; RESET enable_mergejoin",
                       table.relation(), join_with_commas(assignments),
                       build_values_relation(rows, sent.size()), all_of(tests)))) {
    left.at(static_cast<std::size_t>(row.integer(0) - 1)) = nullptr;
  }
  std::erase(left, nullptr);
  return left;
}

void append_copy_text(std::string& out, std::string_view value) {
  std::size_t start = 0;
  for (std::size_t i = 0; i < value.size(); ++i) {
    const char letter = value[i];
    if (letter == '\\' || letter == '\t' || letter == '\n' || letter == '\r') {
      out.append(value, start, i - start);
      out += letter == '\\' ? "\\\\" : letter == '\t' ? "\\t" : letter == '\n' ? "\\n" : "\\r";
      start = i + 1;
    }
  }
  out.append(value, start);
}

void copy_in(Session& destination, const TableReplay& replay, const Entries& entries) {
  constexpr std::size_t kMessageBytes = 64 * kKilobyte;
  destination.run(fmt::format("COPY {} ({}) FROM STDIN", replay.table().name.quoted(),
                              format_column_list(replay.columns())));
  std::string lines;
  pgoutput::Fields fields;
  for (const ChangeSet::Entry* entry : entries) {
    pgoutput::unpack(entry->row, fields);
    for (const pgoutput::Field& field : fields) {
      if (field.kind == FieldKind::null) {
        lines += "\\N";
      }
      append_copy_text(lines, field.text);
      lines += '\t';
    }
    lines.back() = '\n';
    if (lines.size() >= kMessageBytes || entry == entries.back()) {
      destination.write_copy(lines);
      lines.clear();
    }
  }
  destination.end_copy();
}

// Updates by the columns that they were sent with, which is all but the unchanged TOAST values.
std::map<std::vector<bool>, Entries> group_updates(const ChangeSet& changes) {
  std::map<std::vector<bool>, Entries> groups;
  pgoutput::Fields fields;
  std::vector<bool> sent;
  for (const ChangeSet::Entry& entry : changes.entries()) {
    if (entry.outcome == ChangeSet::Outcome::updated) {
      pgoutput::unpack(entry.row, fields);
      sent.clear();
      for (const pgoutput::Field& field : fields) {
        sent.push_back(field.kind != FieldKind::unchanged);
      }
      groups[sent].push_back(&entry);
    }
  }
  // A packed key starts with its length, so this is the index's order for integers as well.
  for (auto& [columns, entries] : groups) {
    std::sort(entries.begin(), entries.end(),
              [](const auto* left, const auto* right) { return left->key < right->key; });
  }
  return groups;
}

}  // namespace

Keys apply_changes(Session& destination, const Scope& scope, const TableReplay& replay,
                   const ChangeSet& changes) {
  const ClassifiedTable& table = replay.table();
  Keys stale;
  Keys erased;
  Entries inserted;
  for (const ChangeSet::Entry& entry : changes.entries()) {
    if (entry.stale) {
      stale.push_back(get_streamed_values(entry.key));
    }
    if (entry.erase_first) {
      erased.push_back(get_streamed_values(entry.key));
    }
    if (entry.outcome != ChangeSet::Outcome::inserted) {
      continue;
    }
    // A row that has just been assigned a tenant may already exist here as a referenced row.
    if (entry.stale && replay.has_referenced_rows()) {
      continue;
    }
    inserted.push_back(&entry);
  }
  for (const auto& [mask, entries] : group_updates(changes)) {
    std::vector<std::string> sent;
    for (std::size_t i = 0; i < mask.size(); ++i) {
      if (mask[i]) {
        sent.push_back(replay.columns()[i]);
      }
    }
    for (const ChangeSet::Entry* entry : update_rows(destination, scope, table, sent, entries)) {
      erased.push_back(get_streamed_values(entry->key));
      if (sent.size() == mask.size() && !replay.has_referenced_rows()) {
        inserted.push_back(entry);
      } else {
        stale.push_back(erased.back());
      }
    }
  }
  if (!erased.empty()) {
    // A streamed deletion names only a key, which here may be another tenant's.
    destination.run(build_delete_sql(
        table, all_of({build_identity_condition(table, erased, "t"), scope.holds(table, "t")})));
  }
  if (!inserted.empty()) {
    copy_in(destination, replay, inserted);
  }
  return stale;
}

Keys get_applied_keys(const ChangeSet& changes) {
  Keys keys;
  for (const ChangeSet::Entry& entry : changes.entries()) {
    if (entry.erase_first || entry.outcome != ChangeSet::Outcome::absent) {
      keys.push_back(get_streamed_values(entry.key.empty() ? entry.row : entry.key));
    }
  }
  return keys;
}

Keys get_written_values(const TableReplay& replay, const ChangeSet& changes,
                        const std::vector<std::string>& columns) {
  std::vector<std::size_t> positions;
  for (const std::string& column : columns) {
    positions.push_back(static_cast<std::size_t>(std::ranges::find(replay.columns(), column) -
                                                 replay.columns().begin()));
  }
  std::set<Key> distinct;
  pgoutput::Fields fields;
  for (const ChangeSet::Entry& entry : changes.entries()) {
    if (entry.row.empty()) {
      continue;
    }
    pgoutput::unpack(entry.row, fields);
    Key values;
    for (const std::size_t position : positions) {
      if (position < fields.size() && fields[position].kind == FieldKind::text) {
        values.emplace_back(fields[position].text);
      }
    }
    if (values.size() == columns.size()) {
      distinct.insert(std::move(values));
    }
  }
  return {distinct.begin(), distinct.end()};
}

}  // namespace pgreshard

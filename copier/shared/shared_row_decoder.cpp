#include "copier/shared/shared_row_decoder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

constexpr std::size_t kChangeOverheadBytes = 256;

Key to_values(const pgoutput::Fields& fields) {
  Key values;
  values.reserve(fields.size());
  for (const pgoutput::Field& field : fields) {
    values.push_back(field.kind == pgoutput::Field::Kind::text
                         ? std::optional<std::string>(field.text)
                         : std::nullopt);
  }
  return values;
}

Key select_key(const pgoutput::Fields& fields, const std::vector<std::size_t>& indexes) {
  pgoutput::Fields key;
  for (const std::size_t index : indexes) {
    key.push_back(fields.at(index));
  }
  return to_values(key);
}

}  // namespace

std::string build_emit_request_sql(const std::string& set_name, std::string_view kind) {
  // `local`, because the message must not wait for a synchronous standby that has stalled.
  return fmt::format(
      "SELECT pg_logical_emit_message(true, '{}', convert_to({}, pg_client_encoding()) || "
      "'\\x00'::bytea || {}::bytea), set_config('synchronous_commit', 'local', true)",
      kSharedRowMessagePrefix, quote_literal(set_name), quote_literal(kind));
}

SharedRowDecoder::SharedRowDecoder(const SharedRowSet& rows) : rows_(rows) {
  for (const ClassifiedTable* table : rows.tables) {
    tables_[table->name.quoted()] = table;
  }
}

std::optional<SharedRowTransaction> SharedRowDecoder::decode(std::string_view message) {
  using namespace pgoutput;
  const Message parsed = parse(message);
  if (const auto* begin = std::get_if<Begin>(&parsed)) {
    transaction_ = {.id = begin->transaction, .commit = begin->commit, .received_at = Clock::now()};
    is_relevant_ = false;
  } else if (const auto* relation = std::get_if<Relation>(&parsed)) {
    add_relation(*relation);
  } else if (const auto* change = std::get_if<Change>(&parsed)) {
    add_tuples(*change);
  } else if (std::holds_alternative<Truncate>(parsed)) {
    compare_tables(rows_.tables);
  } else if (const auto* logical = std::get_if<LogicalMessage>(&parsed)) {
    if (logical->transactional && logical->prefix == kSharedRowMessagePrefix) {
      add_message(logical->content);
    }
  } else if (const auto* commit = std::get_if<Commit>(&parsed)) {
    position_ = commit->end;
    if (is_relevant_) {
      return std::exchange(transaction_, {});
    }
  }
  return std::nullopt;
}

void SharedRowDecoder::add_relation(const pgoutput::Relation& relation) {
  const auto found = tables_.find(relation.name.quoted());
  // A partition, or pgreshard.own_transactions. A rename changes the stream's fingerprint.
  if (found == tables_.end()) {
    published_.erase(relation.oid);
    return;
  }
  TableLayout layout{found->second, relation.columns == found->second->stored_columns(), {}};
  for (const std::string& column : get_identity_columns(*layout.table)) {
    layout.key_indexes.push_back(static_cast<std::size_t>(
        std::ranges::find(relation.columns, column) - relation.columns.begin()));
  }
  published_.insert_or_assign(relation.oid, std::move(layout));
}

void SharedRowDecoder::add_tuples(const pgoutput::Change& change) {
  const auto found = published_.find(change.relation);
  if (found == published_.end()) {
    return;
  }
  const auto& [table, has_expected_columns, key_indexes] = found->second;
  if (!has_expected_columns) {
    compare_tables({table});
    return;
  }
  pgoutput::Fields old_fields;
  std::optional<Key> old_key;
  if (!change.old_tuple.empty()) {
    pgoutput::unpack(change.old_tuple, old_fields);
    old_key = select_key(old_fields, key_indexes);
  }
  if (!change.new_tuple.empty()) {
    pgoutput::Fields fields;
    pgoutput::unpack(change.new_tuple, fields);
    const bool has_values =
        !table->key.empty() &&
        !std::ranges::contains(fields, pgoutput::Field::Kind::unchanged, &pgoutput::Field::kind);
    for (const std::size_t index : key_indexes) {
      if (old_key && fields.at(index).kind == pgoutput::Field::Kind::unchanged) {
        fields[index] = old_fields.at(index);
      }
    }
    const Key key = select_key(fields, key_indexes);
    add_change(
        {table, key, has_values ? std::optional(to_values(fields)) : std::nullopt, change.inserts},
        change.new_tuple.size() + (fields.size() * sizeof(Key::value_type)));
    if (old_key == key) {
      return;
    }
  }
  if (old_key) {
    add_change({table, std::move(*old_key)}, change.old_tuple.size());
  }
}

void SharedRowDecoder::add_message(std::string_view content) {
  const std::vector<std::string> fields =
      content | std::views::split('\0') | std::ranges::to<std::vector<std::string>>();
  if (fields.size() < 2 || fields[0] != rows_.name) {
    return;
  }
  is_relevant_ = true;
  const std::string& kind = fields[1];
  if (kind == "position") {
    return;
  }
  transaction_.needs_sync_point = true;
  if (kind == "table" && fields.size() == 2) {
    compare_tables(rows_.tables);
  }
  const auto found = fields.size() > 2 ? tables_.find(fields[2]) : tables_.end();
  if (found == tables_.end()) {
    return;
  }
  Key key;
  for (const std::string& field : fields | std::views::drop(3)) {
    key.push_back(field.empty() ? std::nullopt : std::optional(field.substr(1)));
  }
  if (kind == "row" && key.size() == get_identity_columns(*found->second).size()) {
    add_change({found->second, std::move(key)}, content.size());
  } else {
    transaction_.tables_to_compare.insert(found->second);
  }
}

void SharedRowDecoder::add_change(SharedRowChange change, std::size_t byte_count) {
  is_relevant_ = true;
  if (transaction_.byte_count + byte_count > kMaxSharedRowBytes / 2) {
    compare_tables({change.table});
    return;
  }
  transaction_.needs_sync_point = transaction_.needs_sync_point || !change.row;
  transaction_.byte_count += byte_count + kChangeOverheadBytes;
  transaction_.changes.push_back(std::move(change));
}

void SharedRowDecoder::compare_tables(const std::vector<const ClassifiedTable*>& tables) {
  is_relevant_ = true;
  transaction_.needs_sync_point = true;
  transaction_.tables_to_compare.insert_range(tables);
}

}  // namespace pgreshard

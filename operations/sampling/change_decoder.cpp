#include "operations/sampling/change_decoder.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "copier/decode/stream.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

std::optional<std::string> read_field_text(const pgoutput::Field& field) {
  return field.kind == pgoutput::Field::Kind::text ? std::optional(std::string(field.text))
                                                   : std::nullopt;
}

RowOperation get_row_operation(const pgoutput::Change& change) {
  if (change.inserts) {
    return RowOperation::insert;
  }
  return change.new_tuple.empty() ? RowOperation::remove : RowOperation::update;
}

void unpack_optional_tuple(std::string_view tuple, pgoutput::Fields& fields) {
  fields.clear();
  if (!tuple.empty()) {
    pgoutput::unpack(tuple, fields);
  }
}

pgoutput::Field get_field(const pgoutput::Fields& fields, std::optional<std::size_t> index) {
  return index && !fields.empty() ? fields.at(*index) : pgoutput::Field{};
}

}  // namespace

SampledChangeDecoder::SampledChangeDecoder(const std::vector<SampledTable>& tables) {
  for (const SampledTable& table : tables) {
    layouts_[table.table->oid].table = &table;
  }
}

void SampledChangeDecoder::add_relation(const pgoutput::Relation& relation) {
  if (relation.name == get_own_transactions_table()) {
    own_transactions_oid_ = relation.oid;
  }
  const auto layout = layouts_.find(relation.oid);
  if (layout == layouts_.end()) {
    return;  // partitions are announced too, though their changes come under the root's OID
  }
  auto& [table, field_indexes] = layout->second;
  field_indexes.clear();
  for (const std::string& column : table->columns) {
    const auto found = std::ranges::find(relation.columns, column);
    if (found != relation.columns.end()) {
      field_indexes.emplace_back(found - relation.columns.begin());
    } else if (table->table->column(column).generated) {
      field_indexes.emplace_back();
    } else {
      throw PermanentError("sample.incomplete",
                           fmt::format("column {} of table {} was dropped or renamed",
                                       format_display_name(column), relation.name.display()),
                           "sample again after the migration");
    }
  }
}

std::optional<SampledChange> SampledChangeDecoder::decode(const pgoutput::Change& change) {
  const auto layout = layouts_.find(change.relation);
  if (layout == layouts_.end()) {
    return std::nullopt;
  }
  const auto& [table, field_indexes] = layout->second;
  unpack_optional_tuple(change.old_tuple, old_fields_);
  unpack_optional_tuple(change.new_tuple, new_fields_);
  SampledChange decoded{.table = table->index,
                        .operation = get_row_operation(change),
                        .has_new_owner_columns = !new_fields_.empty()};
  for (std::size_t i = 0; i < field_indexes.size(); ++i) {
    const pgoutput::Field old_field = get_field(old_fields_, field_indexes[i]);
    pgoutput::Field new_field = get_field(new_fields_, field_indexes[i]);
    if (new_field.kind == pgoutput::Field::Kind::unchanged) {
      if (old_field.kind == pgoutput::Field::Kind::text) {
        new_field = old_field;
      } else if (std::ranges::contains(table->owner_columns, table->columns[i])) {
        decoded.has_new_owner_columns = false;
      }
    }
    if (decoded.operation != RowOperation::insert) {
      decoded.old_row.push_back(read_field_text(old_fields_.empty() ? new_field : old_field));
    }
    if (decoded.operation != RowOperation::remove) {
      decoded.new_row.push_back(read_field_text(new_field));
    }
  }
  return decoded;
}

}  // namespace pgreshard

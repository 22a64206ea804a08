#include "core/sequences/sequences.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "core/postgres/connection/search_path.hpp"
#include "core/sequences/sql/moving_sequences.hpp"
#include "core/sequences/sql/sequence_uses.hpp"
#include "core/sequences/tenant_sequences.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

using TableColumn = std::pair<const ClassifiedTable*, std::string>;

std::optional<std::int64_t> get_optional_integer(const Row& row, int column) {
  return row.is_null(column) ? std::nullopt : std::optional(row.integer(column));
}

SequenceSettings parse_sequence_settings(const Row& row, int first_column) {
  return {row.integer(first_column), get_optional_integer(row, first_column + 1),
          get_optional_integer(row, first_column + 2), row.integer(first_column + 3)};
}

std::string format_column_label(const TableColumn& column) {
  return column.first->name.display() + "." + format_display_name(column.second);
}

bool is_narrow_integer(const Column& column) {
  return column.base_type == "smallint" || column.base_type == "integer";
}

void narrow_storage_limit(MovingSequence& sequence, const TableColumn& column) {
  const Column& definition = column.first->column(column.second);
  if (!is_narrow_integer(definition)) {
    return;
  }
  const std::int64_t maximum = definition.base_type == "integer"
                                   ? std::numeric_limits<std::int32_t>::max()
                                   : std::numeric_limits<std::int16_t>::max();
  const bool ascends = sequence.settings.increment > 0;
  const std::int64_t limit = ascends ? maximum : -maximum - 1;
  if (ascends ? limit <= sequence.storage_limit.value : limit >= sequence.storage_limit.value) {
    sequence.storage_limit = {limit, format_column_label(column), definition.base_type};
  }
}

std::vector<SequenceRule> find_sequence_rules(const SequenceConfig& config,
                                              const QualifiedName& name) {
  std::vector<SequenceRule> exact;
  std::vector<SequenceRule> patterns;
  for (const SequenceRule& rule : config.rules) {
    if (rule.matches(name)) {
      const bool is_exact =
          rule.sequence.name.name == name.name && !rule.sequence.name.schema.contains('*');
      (is_exact ? exact : patterns).push_back(rule);
    }
  }
  return exact.empty() ? patterns : exact;
}

class SequenceCatalog {
 public:
  SequenceCatalog(Session& session, const ShardingSchema& sharding_schema)
      : session_(session),
        tenant_type_(sharding_schema.tenant_type),
        ignored_schemas_(sharding_schema.ignored_schemas) {
    for (const ClassifiedTable& table : sharding_schema.tables) {
      for (const ForeignKey& key : table.foreign_keys) {
        for (std::size_t i = 0; i < key.columns.size(); ++i) {
          referring_.insert({{key.target, key.target_columns[i]}, {&table, key.columns[i]}});
        }
      }
      if (table.role == TableRole::tenant || table.role == TableRole::copy_referenced) {
        moving_tables_[table.oid] = &table;
      }
    }
  }

  std::vector<MovingSequence> read_sequences(const SequenceConfig& config) {
    const TenantSequencePatterns per_tenant = format_tenant_sequence_patterns(config, tenant_type_);
    const Rows definitions = session_.query(std::string(sql::moving_sequences),
                                            {per_tenant.schemas, per_tenant.expressions});
    if (definitions.empty()) {
      return {};
    }
    for (const Row row : definitions) {
      add_definition(row, config);
    }
    read_records();
    for (const Row row : session_.run(std::string(sql::sequence_uses))) {
      add_use(row);
    }
    const bool has_narrow_key = has_narrow_assigned_key();
    std::vector<MovingSequence> sequences;
    for (const Row row : definitions) {
      Entry& entry = entries_.at(row.integer(0));
      MovingSequence& sequence = entry.sequence;
      const bool is_listed = std::ranges::any_of(sequence.rules, [](const SequenceRule& rule) {
        return !rule.is_pattern() && rule.strategy != SequenceStrategy::keep;
      });
      const bool is_ours = row.boolean(14) && !ignored_schemas_.contains(sequence.name.schema);
      if (!entry.fills_moving_table && !is_listed && (entry.fills_any_table || !is_ours)) {
        continue;
      }
      if (!entry.has_direct_use) {
        sequence.readers.append_range(dynamic_readers_);
      }
      sequence.may_fill_narrow_key =
          has_narrow_key && sequence.columns.empty() && sequence.storage_limit.type == "bigint";
      // pg_sequence_last_value hides the effect of RESTART and of setval(..., false).
      if (!sequence.is_called && row.boolean(13) &&
          (sequence.record || !sequence.has_rule(SequenceStrategy::keep))) {
        const Rows state =
            session_.run("SELECT last_value, is_called FROM " + sequence.name.quoted());
        sequence.last_value = state.front().integer(0);
        sequence.is_called = state.front().boolean(1);
      }
      sequences.push_back(std::move(sequence));
    }
    return sequences;
  }

 private:
  struct Entry {
    MovingSequence sequence;
    bool fills_any_table = false;
    bool fills_moving_table = false;
    bool has_direct_use = false;
  };

  void add_definition(const Row& row, const SequenceConfig& config) {
    const QualifiedName name{row.text(1), row.text(2)};
    entries_[row.integer(0)].sequence = {
        .name = name,
        .has_ambiguous_name = row.boolean(3),
        .settings = parse_sequence_settings(row, 4),
        .cache = row.integer(8),
        .cycles = row.boolean(9),
        .last_value = get_optional_integer(row, 12).value_or(row.integer(7)),
        .is_called = !row.is_null(12),
        .storage_limit = {row.integer(11), name.display(), row.text(10)},
        .rules = find_sequence_rules(config, name)};
  }

  void read_records() {
    const Rows tables = session_.run(
        "SELECT bool_or(relname = 'this_shard'), bool_or(relname = 'sequence_records')"
        " FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
        " WHERE relname IN ('this_shard', 'sequence_records') AND nspname = 'pgreshard'");
    if (!tables.front().boolean(1)) {
      for (auto& [oid, entry] : entries_) {
        entry.sequence.has_format1_step = tables.front().boolean(0);
      }
      return;
    }
    for (const Row row : session_.run(
             "SELECT pgreshard.resolve_sequence(r)::oid, * FROM pgreshard.sequence_records r")) {
      const auto entry = entries_.find(row.integer(0));
      if (entry == entries_.end()) {
        continue;
      }
      MovingSequence& sequence = entry->second.sequence;
      if (row.is_null(2)) {
        sequence.has_format1_step = row.integer(3) == sequence.settings.increment;
        continue;
      }
      SequenceRecord record{.increment = row.integer(3),
                            .original = parse_sequence_settings(row, 4),
                            .range_count = static_cast<int>(row.integer(10)),
                            .previous_value = row.integer(11)};
      if (row.view(2) == "range") {
        record.strategy = SequenceStrategy::range;
        record.ranges = {row.integer(8), row.integer(9)};
      } else if (row.view(2) == "keep") {
        record.strategy = SequenceStrategy::keep;
      }
      sequence.record = record;
    }
  }

  void add_use(const Row& row) {
    using enum SequenceColumn::Kind;
    static const std::map<std::string_view, SequenceColumn::Kind> kinds{
        {"direct", direct}, {"owner", owner}, {"injective", injective}, {"computed", computed}};
    const auto found_kind = kinds.find(row.view(1));
    const bool is_default = found_kind != kinds.end();
    const SequenceColumn::Kind kind = is_default ? found_kind->second : computed;
    const SequenceReader reader{row.text(4), is_default, row.boolean(5), row.boolean(6)};
    if (row.view(1) == "dynamic") {
      dynamic_readers_.push_back(reader);
    }
    const auto found = entries_.find(row.integer(0));
    if (found == entries_.end()) {
      return;
    }
    Entry& entry = found->second;
    entry.fills_any_table = entry.fills_any_table || is_default;
    entry.has_direct_use = entry.has_direct_use || kind == direct;
    if (kind != direct && kind != owner &&
        !std::ranges::contains(entry.sequence.readers, reader.description,
                               &SequenceReader::description)) {
      entry.sequence.readers.push_back(reader);
    }
    if (const auto table = moving_tables_.find(row.integer(2)); table != moving_tables_.end()) {
      entry.fills_moving_table = true;
      if (table->second->find_column(row.view(3)) != nullptr) {
        add_column(entry.sequence, {table->second, row.text(3)}, kind);
      }
    }
  }

  void add_column(MovingSequence& sequence, const TableColumn& column, SequenceColumn::Kind kind) {
    const ClassifiedTable& table = *column.first;
    SequenceColumn filled{format_column_label(column), kind};
    for (const Index& index : table.indexes) {
      if (index.unique && std::ranges::contains(index.columns, column.second)) {
        filled.is_in_key = true;
        filled.is_in_global_key = filled.is_in_global_key || table.tenant_column.empty() ||
                                  column.second == table.tenant_column ||
                                  !std::ranges::contains(index.columns, table.tenant_column);
      }
    }
    sequence.columns.push_back(filled);
    if (kind != SequenceColumn::Kind::computed) {
      const auto [first, end] = referring_.equal_range({table.name, column.second});
      std::for_each(first, end,
                    [&](const auto& entry) { narrow_storage_limit(sequence, entry.second); });
      narrow_storage_limit(sequence, column);
    }
  }

  // Whether a moving table has a smallint or integer key column whose values the application picks.
  [[nodiscard]] bool has_narrow_assigned_key() const {
    std::set<std::string> generated;
    for (const auto& [oid, entry] : entries_) {
      for (const SequenceColumn& column : entry.sequence.columns) {
        generated.insert(column.label);
      }
    }
    return std::ranges::any_of(moving_tables_, [&](const auto& entry) {
      const ClassifiedTable& table = *entry.second;
      return std::ranges::any_of(table.key, [&](const std::string& name) {
        return name != table.tenant_column && is_narrow_integer(table.column(name)) &&
               !generated.contains(format_column_label({&table, name})) &&
               std::ranges::none_of(table.foreign_keys, [&](const ForeignKey& key) {
                 return std::ranges::contains(key.columns, name);
               });
      });
    });
  }

  Session& session_;
  std::string tenant_type_;
  std::set<std::string> ignored_schemas_;
  std::map<std::int64_t, const ClassifiedTable*> moving_tables_;  // by OID
  // For each column that a foreign key references, the columns that reference it.
  std::multimap<std::pair<QualifiedName, std::string>, TableColumn> referring_;
  std::map<std::int64_t, Entry> entries_;  // by OID
  std::vector<SequenceReader> dynamic_readers_;
};

}  // namespace

bool MovingSequence::has_rule(SequenceStrategy strategy) const {
  return std::ranges::contains(rules, strategy, &SequenceRule::strategy);
}

SequenceLimit MovingSequence::get_limit(const SequenceSettings& bounds) const {
  const bool ascends = settings.increment > 0;
  const std::optional<std::int64_t> bound = ascends ? bounds.maximum : bounds.minimum;
  if (bound && (ascends ? *bound < storage_limit.value : *bound > storage_limit.value)) {
    return {*bound, name.display(), kSequenceBound};
  }
  return storage_limit;
}

std::vector<MovingSequence> read_moving_sequences(Session& session,
                                                  const ShardingSchema& sharding_schema,
                                                  const SequenceConfig& config) {
  const CatalogSearchPath catalog_path(session);
  return SequenceCatalog(session, sharding_schema).read_sequences(config);
}

}  // namespace pgreshard

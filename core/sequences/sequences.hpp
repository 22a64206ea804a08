#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/config/config.hpp"
#include "core/postgres/connection/session.hpp"

// What one shard's catalog says about its sequences. sequence_plan.hpp decides what to do with
// them.
namespace pgreshard {

struct SequenceSettings {
  std::int64_t increment = 1;
  std::optional<std::int64_t> minimum;  // nothing if it is the type's
  std::optional<std::int64_t> maximum;
  std::int64_t start = 1;
  bool operator==(const SequenceSettings&) const = default;
};

// The shard with offset N draws between base + N * width and base + (N + 1) * width, or between
// base - N * width and base - (N + 1) * width if the sequence descends.
struct SequenceRanges {
  std::int64_t base = 0;
  std::int64_t width = 0;
  bool operator==(const SequenceRanges&) const = default;
};

// A row of pgreshard.sequence_records; cutover/sql/shard2_sequences.sql describes the fields.
struct SequenceRecord {
  SequenceStrategy strategy = SequenceStrategy::space;
  std::int64_t increment = 1;
  SequenceSettings original;
  std::optional<SequenceRanges> ranges;  // if and only if the strategy is range
  int range_count = 0;
  std::int64_t previous_value = 0;
  bool operator==(const SequenceRecord&) const = default;
};

// A column of a moving table that a sequence fills.
struct SequenceColumn {
  // core/sequences/sql/sequence_uses.sql defines these.
  enum class Kind { direct, owner, injective, computed };

  std::string label;  // "orders.id"
  Kind kind = Kind::direct;
  bool is_in_key = false;         // of a primary key or a unique index
  bool is_in_global_key = false;  // of one that lacks the tenant column
};

// Code that reads a sequence, other than a default that is exactly nextval.
struct SequenceReader {
  std::string description;  // "function public.next_id()"
  bool is_default = false;
  bool takes_remainder = false;
  bool calls_setval = false;
};

// The last value that fits; the lowest, if the sequence descends.
struct SequenceLimit {
  std::int64_t value = 0;
  std::string object;  // "orders.id"
  std::string type;    // "integer", or kSequenceBound
};
inline constexpr const char* kSequenceBound = "its own bound";

// A sequence whose values can end up in rows that move.
struct MovingSequence {
  QualifiedName name;
  bool has_ambiguous_name = false;  // another schema has a sequence of the same name
  SequenceSettings settings;
  std::int64_t cache = 1;
  bool cycles = false;
  // As in PostgreSQL: unless `is_called`, `last_value` is the value that nextval returns next.
  std::int64_t last_value = 0;
  bool is_called = false;

  std::vector<SequenceColumn> columns;
  std::vector<SequenceReader> readers;
  // It fills no known column, and the application fills some key that is narrower than its type.
  bool may_fill_narrow_key = false;
  // Of its type, a column that it fills, or a foreign key to such a column: the narrowest.
  SequenceLimit storage_limit;

  // The entries of the configuration that apply to it. An exact name overrides a pattern.
  std::vector<SequenceRule> rules;
  std::optional<SequenceRecord> record;
  bool has_format1_step = false;  // its step dates from an install that recorded nothing

  [[nodiscard]] bool has_rule(SequenceStrategy strategy) const;
  [[nodiscard]] bool has_range() const { return record && record->ranges; }
  // The nearer of `storage_limit` and the bound in `bounds` that the sequence moves towards.
  [[nodiscard]] SequenceLimit get_limit(const SequenceSettings& bounds) const;
  [[nodiscard]] SequenceLimit get_limit() const { return get_limit(settings); }
};

// Those that fill tenant and copy_referenced tables; those of ours that fill no column at all,
// since a trigger or the application may put their values anywhere; and those that sequences.space
// or sequences.range names exactly. Never those of sequences.per_tenant. Sorted by name.
// `sharding_schema` must be this session's.
std::vector<MovingSequence> read_moving_sequences(Session& session,
                                                  const ShardingSchema& sharding_schema,
                                                  const SequenceConfig& config);

}  // namespace pgreshard

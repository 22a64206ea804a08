#include "cutover/sequences/sequence_raiser.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

// About 5 ms of nextval.
constexpr long double kMaxDraws = 10000;

long double draws_between(const MovingSequence& sequence, std::int64_t from, std::int64_t to) {
  return (static_cast<long double>(to) - from) / sequence.settings.increment;
}

bool is_behind(const MovingSequence& sequence, std::optional<std::int64_t> floor,
               std::int64_t position) {
  if (sequence.cycles && draws_between(sequence, position, sequence.get_limit().value) < 1) {
    return false;  // the source is about to wrap, and no value lies beyond its position
  }
  return !floor || (sequence.settings.increment > 0 ? *floor < position : *floor > position);
}

bool can_draw_to(const MovingSequence& sequence, std::optional<std::int64_t> floor,
                 std::int64_t position) {
  return sequence.cache == 1 && floor && draws_between(sequence, *floor, position) <= kMaxDraws;
}

// Each `statement` reads the step from the catalog, since an install may have changed it meanwhile.
std::int64_t advance(Session& session, const std::string& statement, const MovingSequence& sequence,
                     std::int64_t beyond) {
  return session.prepared(statement, {sequence.name.quoted(), std::to_string(beyond)})
      .front()
      .integer(0);
}

std::int64_t draw_to(Session& session, const MovingSequence& sequence, std::int64_t beyond) {
  return advance(session,
                 "SELECT pgreshard.top_up_sequence(seqrelid, seqincrement, $2) "
                 "FROM pg_sequence WHERE seqrelid = $1::regclass",
                 sequence, beyond);
}

std::int64_t restart_beyond(Session& session, const MovingSequence& sequence, std::int64_t beyond) {
  try {
    return advance(session,
                   "SELECT pgreshard.restart_sequence(seqrelid, seqincrement, NULL, $2) "
                   "FROM set_config('lock_timeout', '50ms', true), pg_sequence "
                   "WHERE seqrelid = $1::regclass",
                   sequence, beyond);
  } catch (const SqlError& error) {
    if (!error.is(sqlstate::kLockNotAvailable)) {
      throw;
    }
    throw TimedOut(fmt::format("a long transaction on {} is using sequence {}", session.name(),
                               sequence.name.display()));
  }
}

}  // namespace

SequenceRaiser::SequenceRaiser(std::vector<MovingSequence> sequences) {
  std::vector<std::string> names;
  for (MovingSequence& sequence : sequences) {
    names.push_back(sequence.name.quoted());
    tracked_.push_back({std::move(sequence), std::nullopt});
  }
  names_ = format_array(names);
}

Rows SequenceRaiser::read_positions(Session& session) const {
  if (tracked_.empty()) {
    return {};
  }
  return session.prepared(
      "SELECT CASE WHEN name IS NOT NULL THEN "
      "coalesce(pg_sequence_last_value(name), pgreshard.sequence_position(name)) END, "
      "name IN (SELECT pgreshard.resolve_sequence(r) FROM pgreshard.sequence_records r "
      "WHERE strategy = 'range') "
      "FROM unnest($1::text[]) listed, to_regclass(listed) name",
      {names_});
}

std::int64_t SequenceRaiser::add_headroom(const MovingSequence& sequence,
                                          std::int64_t position) const {
  if (sequence.has_rule(SequenceStrategy::keep) && sequence.cache == 1) {
    return position;  // people see these numbers, so leave no gap
  }
  constexpr long double kShareOfRoom = 0.001;
  const long double draws =
      std::min(static_cast<long double>(headroom_draws_) * sequence.cache,
               draws_between(sequence, position, sequence.get_limit().value) * kShareOfRoom);
  return position + static_cast<std::int64_t>(draws) * sequence.settings.increment;
}

void SequenceRaiser::raise(Session& source, Session& destination) {
  const Rows there = read_positions(source);
  const Rows here = read_positions(destination);
  Row source_row = there.begin();
  Row own_row = here.begin();
  for (auto& [sequence, floor, has_destination_range] : tracked_) {
    const std::int64_t position = source_row.integer(0);
    if (sequence.cache == 1) {
      floor = own_row.integer(0);
    }
    has_destination_range = own_row.boolean(1);
    const bool has_range = source_row.boolean(1) || has_destination_range;
    if (!has_range && !source_row.is_null(0) && is_behind(sequence, floor, position)) {
      const std::int64_t expected = add_headroom(sequence, position);
      floor = can_draw_to(sequence, floor, expected)
                  ? draw_to(destination, sequence, expected)
                  : restart_beyond(destination, sequence, expected);
    }
    ++source_row;
    ++own_row;
  }
}

void SequenceRaiser::raise_in_pause(Session& source, Session& destination) {
  const Rows there = read_positions(source);
  Row source_row = there.begin();
  for (auto& [sequence, floor, has_destination_range] : tracked_) {
    const std::int64_t position = source_row.integer(0);
    const bool has_range = source_row.boolean(1) || has_destination_range;
    const bool is_dropped = source_row.is_null(0);
    ++source_row;
    if (has_range || is_dropped || !is_behind(sequence, floor, position)) {
      continue;
    }
    if (!can_draw_to(sequence, floor, position)) {
      headroom_draws_ *= 4;
      throw TimedOut(fmt::format("sequence {} outran its headroom", sequence.name.display()));
    }
    floor = draw_to(destination, sequence, position);
  }
}

}  // namespace pgreshard

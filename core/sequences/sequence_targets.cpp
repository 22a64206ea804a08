#include "core/sequences/sequence_targets.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>

namespace pgreshard {
namespace {

// A value multiplied by the sign of the step, so that every sequence ascends and no sum overflows.
__extension__ using Position = __int128;

// Ranges end here if they can, so that JSON and JavaScript clients read every id exactly.
constexpr Position kMaxExactDouble = (Position{1} << 53) - 1;
constexpr double kUsedFractionToRenew = 0.75;

Position to_position(const SequencePlan& plan, std::int64_t value) {
  return plan.original.increment > 0 ? Position{value} : -Position{value};
}

std::int64_t to_value(const SequencePlan& plan, Position position) {
  return static_cast<std::int64_t>(std::clamp<Position>(
      plan.original.increment > 0 ? position : -position, std::numeric_limits<std::int64_t>::min(),
      std::numeric_limits<std::int64_t>::max()));
}

Position get_block_size(const SequencePlan& plan) {
  return to_position(plan, plan.original.increment);
}

Position get_last_position(const SequencePlan& plan, const MovingSequence& state) {
  return to_position(plan, state.last_value) - (state.is_called ? 0 : get_block_size(plan));
}

// Precondition: `plan.ranges` is set. The range of `offset` ends where that of the next begins.
Position get_range_start(const SequencePlan& plan, std::int64_t offset) {
  return to_position(plan, plan.ranges->base) + Position{plan.ranges->width} * offset;
}

// No value beyond this one is in use. Rows may still hold values from a retired shard's range.
Position get_furthest_position(const SequencePlan& plan, const ShardOffsets& offsets) {
  Position furthest = get_last_position(plan, plan.get_first());
  for (const SequenceCopy& copy : plan.copies) {
    furthest = std::max(furthest, get_last_position(plan, copy.state));
  }
  return plan.ranges ? std::max(furthest, get_range_start(plan, std::ssize(offsets.by_shard)))
                     : furthest;
}

bool has_planned_range(const SequencePlan& plan, const MovingSequence& state) {
  return state.has_range() && state.record->ranges == plan.ranges;
}

bool can_use_range(const SequencePlan& plan, const SequenceCopy& copy,
                   const ShardOffsets& offsets) {
  const int offset = offsets.by_shard.at(copy.shard);
  const Position position = get_last_position(plan, copy.state);
  if (position >= get_range_start(plan, offset + 1)) {
    return false;
  }
  if (has_planned_range(plan, copy.state)) {
    return position >= get_range_start(plan, offset);
  }
  // An earlier database under this shard's name may have drawn from the range. Home is changed
  // last, so its record counts only the ranges that a finished install gave out.
  const MovingSequence& home = plan.get_first();
  return !has_planned_range(plan, home) || offset >= home.record->range_count;
}

SequenceTarget get_range_target(const SequencePlan& plan, const SequenceCopy& copy, int offset) {
  SequenceTarget target{plan.original};
  const bool ascends = plan.original.increment > 0;
  // One unused step at each end: a value may stand for the block before it or the block after it.
  (ascends ? target.settings.maximum : target.settings.minimum) =
      to_value(plan, get_range_start(plan, offset + 1) - get_block_size(plan));
  Position beyond = get_range_start(plan, offset);
  if (offset > 0) {
    target.settings.start = to_value(plan, beyond + get_block_size(plan));
    (ascends ? target.settings.minimum : target.settings.maximum) = target.settings.start;
  } else {
    // The other shards went on drawing between the allocation and their own change.
    for (const auto& [shard, state] : plan.copies) {
      const Position previous = state.record ? to_position(plan, state.record->previous_value) : 0;
      if (has_planned_range(plan, state) && previous < get_range_start(plan, 1)) {
        beyond = std::max(beyond, previous);
      }
    }
  }
  target.beyond = to_value(plan, beyond);
  target.is_current = has_planned_range(plan, copy.state) && copy.state.settings == target.settings;
  return target;
}

}  // namespace

void allocate_ranges(SequencePlan& plan, const ShardOffsets& offsets) {
  if (plan.strategy != SequenceStrategy::range) {
    return;
  }
  const Position base = get_furthest_position(plan, offsets);
  Position limit = std::numeric_limits<std::int64_t>::max();
  for (const SequenceCopy& copy : plan.copies) {
    limit = std::min(limit, to_position(plan, copy.state.get_limit(plan.original).value));
  }
  if (base < kMaxExactDouble / 2) {
    limit = std::min(limit, kMaxExactDouble);
  }
  const Position block_size = get_block_size(plan);
  const auto width = static_cast<std::int64_t>(std::max<Position>(limit - base, 0) /
                                               offsets.stride / block_size * block_size);
  const auto needs_new_range = [&](const SequenceCopy& copy) {
    if (copy.state.cycles && has_planned_range(plan, copy.state)) {
      return false;
    }
    const double used =
        has_planned_range(plan, copy.state) ? get_used_range_fraction(copy.state) : 0;
    return !can_use_range(plan, copy, offsets) ||
           (used >= kUsedFractionToRenew &&
            static_cast<double>(width) > (1 - used) * static_cast<double>(plan.ranges->width));
  };
  if (!plan.ranges || std::ranges::any_of(plan.copies, needs_new_range)) {
    plan.ranges = {to_value(plan, base), width};
  }
}

SequenceTarget get_sequence_target(const SequencePlan& plan, const SequenceCopy& copy,
                                   const ShardOffsets& offsets) {
  const int offset = offsets.by_shard.at(copy.shard);
  if (plan.strategy == SequenceStrategy::range) {
    return get_range_target(plan, copy, offset);
  }
  const MovingSequence& state = copy.state;
  const std::int64_t spaced_step = to_value(plan, get_block_size(plan) * offsets.stride);
  SequenceTarget target{.settings = plan.original,
                        .beyond = to_value(plan, get_furthest_position(plan, offsets))};
  if (plan.strategy == SequenceStrategy::space) {
    target.settings.increment = spaced_step;
    target.remainder = std::abs(spaced_step / offsets.stride) * offset;
    target.is_current = !state.has_range() && state.settings.increment == spaced_step &&
                        state.is_called &&
                        (Position{state.last_value} - *target.remainder) % spaced_step == 0;
  } else if (state.record) {
    target.is_current =
        state.record->strategy == SequenceStrategy::keep && state.settings.increment != spaced_step;
  } else {
    // A new shard has the settings that home had when pg_dump read them, and no record.
    const bool is_outdated_copy = plan.get_first().record && state.settings != plan.original;
    target.is_current = state.settings.increment != spaced_step && !is_outdated_copy;
  }
  return target;
}

std::vector<std::size_t> get_change_order(const SequencePlan& plan, const ShardOffsets& offsets) {
  std::vector<std::size_t> order(plan.copies.size());
  std::ranges::iota(order, 0);
  // With ranges, home continues where all shards drew before, so the others must leave first.
  // Otherwise every shard restarts beyond the furthest, which must stop drawing there first.
  std::ranges::stable_sort(order, {}, [&](std::size_t index) {
    const SequenceCopy& copy = plan.copies[index];
    return std::pair(
        plan.strategy == SequenceStrategy::range && offsets.by_shard.at(copy.shard) == 0,
        -get_last_position(plan, copy.state));
  });
  return order;
}

double get_used_range_fraction(const MovingSequence& sequence) {
  const long double remaining =
      std::abs(static_cast<long double>(sequence.get_limit().value) - sequence.last_value);
  return static_cast<double>(1 - remaining / sequence.record->ranges->width);
}

}  // namespace pgreshard

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/directory/routes/shard_offsets.hpp"
#include "core/postgres/connection/search_path.hpp"
#include "core/sequences/tenant_sequences.hpp"
#include "core/util/sql_text.hpp"
#include "planner/check_context.hpp"
#include "planner/missing_objects.hpp"
#include "planner/sequence_decisions.hpp"

namespace pgreshard {
namespace {

constexpr long double kMinRemainingValues = 500;
// A new strategy must leave room for at least this fraction of the values drawn before it.
constexpr long double kMinGrowth = 0.1;

struct SequenceHeadroom {
  SequenceStrategy strategy = SequenceStrategy::space;
  long double last_value = 0;
  long double end_value = 0;  // `limit`, or the end of the shard's range
  std::int64_t step = 1;
  long double drawn_count = 0;
  SequenceLimit limit;
  bool is_new_strategy = false;
};

SequenceHeadroom get_current_headroom(const SequencePlan& plan, const MovingSequence& state) {
  const auto last_value = static_cast<long double>(state.last_value);
  const long double drawn =
      state.has_range()
          ? get_used_range_fraction(state) * static_cast<long double>(state.record->ranges->width)
          : last_value;
  return {.strategy = plan.strategy,
          .last_value = last_value,
          .end_value = static_cast<long double>(state.get_limit().value),
          .step = state.settings.increment,
          .drawn_count = std::abs(drawn / state.settings.increment),
          .limit = state.get_limit(state.has_range() ? plan.original : state.settings)};
}

SequenceHeadroom get_planned_headroom(const SequencePlan& plan, const SequenceCopy& copy,
                                      const ShardOffsets& offsets) {
  const SequenceTarget target = get_sequence_target(plan, copy, offsets);
  if (target.is_current) {
    return get_current_headroom(plan, copy.state);
  }
  const std::optional<SequenceRecord>& record = plan.get_first().record;
  const auto last_value = static_cast<long double>(target.beyond);
  return {.strategy = plan.strategy,
          .last_value = last_value,
          .end_value = static_cast<long double>(copy.state.get_limit(target.settings).value),
          .step = target.settings.increment,
          .drawn_count = std::abs(static_cast<long double>(copy.state.last_value) /
                                  copy.state.settings.increment),
          .limit = copy.state.get_limit(plan.original),
          .is_new_strategy = !record && !copy.state.has_format1_step};
}

void check_headroom(const SequenceCopy& copy, const SequenceHeadroom& headroom,
                    Findings& findings) {
  const bool is_kept = headroom.strategy == SequenceStrategy::keep;
  const bool is_ranged = headroom.strategy == SequenceStrategy::range;
  const long double remaining =
      std::floor((headroom.end_value - headroom.last_value) / headroom.step);
  const bool can_wrap = copy.state.cycles && (is_kept || copy.state.has_range());
  if (can_wrap || (is_kept && remaining > 0) ||
      remaining >= std::max(headroom.drawn_count, kMinRemainingValues)) {
    return;
  }
  const bool refuses = remaining < kMinRemainingValues ||
                       (headroom.is_new_strategy && remaining < headroom.drawn_count * kMinGrowth);
  std::string remedy = "make the sequence and its columns bigint";
  if (headroom.limit.type == kSequenceBound && !copy.state.has_range()) {
    remedy = fmt::format("on every shard, ALTER SEQUENCE {} NO {};", copy.state.name.quoted(),
                         headroom.step > 0 ? "MAXVALUE" : "MINVALUE");
  } else if (copy.state.has_range() && is_ranged) {
    remedy += "; once 75% of a range is used, `pgreshard install` gives every shard a new one";
  } else if (headroom.is_new_strategy && !is_kept) {
    remedy += ", or lower sequences.stride";
  }
  findings.add(
      {{"sequences.headroom",
        fmt::format("the sequence {} on {}", copy.state.name.display(), copy.shard),
        fmt::format("stands at {:.0f}; in steps of {}, {}{} ({}) has room for {:.0f} more values",
                    headroom.last_value, headroom.step, is_ranged ? "its range of " : "",
                    headroom.limit.object, headroom.limit.type, std::max(remaining, 0.0L)),
        remedy, refuses ? Problem::Severity::error : Problem::Severity::warning}});
}

void check_sequence_owners(const CheckContext& context, const InspectedShard& shard,
                           const std::vector<MovingSequence>& sequences, Findings& findings) {
  std::vector<std::string> names;
  for (const QualifiedName& name :
       find_tenant_sequences(*shard.session, context.config.sequences,
                             context.sharding_schema->tenant_type, context.tenants)) {
    names.push_back(name.quoted());
  }
  for (const MovingSequence& sequence : sequences) {
    names.push_back(sequence.name.quoted());
  }
  // One that belongs to a table changes owner with it, and the table is reported.
  for (const Row& row :
       query_catalog(*shard.session,
                     "SELECT c.oid::regclass, quote_ident(current_user) FROM pg_class c"
                     " WHERE c.oid = ANY ($1::regclass[]) AND NOT pg_has_role(relowner, 'USAGE')"
                     " AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass"
                     " AND objid = c.oid AND deptype IN ('a', 'i'))",
                     {format_array(names)})) {
    findings.error(
        "owner", shard.name(),
        fmt::format("the role {} does not own the sequence {}", row.view(1), row.view(0)),
        fmt::format("ALTER SEQUENCE {} OWNER TO {};", row.view(0), row.view(1)));
  }
}

// A directory that cannot be read is the `directory` check's problem; the configuration then gives
// the offsets, which at worst misjudges the headroom.
ShardOffsets read_shard_offsets(const CheckContext& context) {
  try {
    if (context.origin().installed) {
      return get_shard_offsets(context.config, Directory(context.config).find_installation());
    }
  } catch (const Error& error) {
    // install checks once before it migrates the directory, and again afterwards.
    if (context.phase != CheckPhase::check && error.problems().front().get_check() != "format") {
      throw;
    }
  }
  return get_shard_offsets(context.config, std::nullopt);
}

// A sequence that a migration has just created stops a new move, but must not stop a rollback.
void check_sequences_for_move(const std::vector<SequencePlan>& plans, bool is_new_move,
                              Findings& findings) {
  for (const SequencePlan& plan : plans) {
    for (const SequenceCopy& copy : plan.copies) {
      if (plan.is_decided || copy.state.record) {
        check_headroom(copy, get_current_headroom(plan, copy.state), findings);
      }
      if (copy.state.has_rule(SequenceStrategy::range) && !copy.state.has_range()) {
        findings.error("not-installed",
                       fmt::format("the sequence {} on {}", copy.state.name.display(), copy.shard),
                       "is under sequences.range, but has no range yet", "run `pgreshard install`");
      } else if (is_new_move) {
        findings.add(find_missing_spacing(copy.state, copy.shard));
      }
    }
  }
}

// Reads nothing unless some sequence lacks a decision.
std::vector<SequenceFamily> find_undecided_families(const CheckContext& context,
                                                    const std::vector<SequencePlan>& plans) {
  if (std::ranges::all_of(plans, &SequencePlan::is_decided)) {
    return {};
  }
  const std::optional<ConfiguredName>& tenant_table = context.config.tenancy.table;
  return find_sequence_families(
      *context.origin().session, context.config.sequences, *context.sharding_schema,
      tenant_table ? resolve_table(context.origin().catalog.tables, tenant_table->name) : nullptr);
}

void check_sequences(const CheckContext& context, Findings& findings) {
  const SequenceConfig& config = context.config.sequences;
  std::vector<ShardSequences> found;
  for (const InspectedShard& shard : context.shards) {
    found.push_back({shard.name(), shard.get_sequences(config)});
    check_sequence_owners(context, shard, found.back().sequences, findings);
  }
  check_sequence_names(config, *context.origin().session, context.phase, findings);
  if (context.phase == CheckPhase::move) {
    check_sequences_for_move(plan_sequences(std::move(found), config.stride),
                             !context.tenants.empty() && !destination_has_copy(context), findings);
    return;
  }
  const ShardOffsets offsets = read_shard_offsets(context);
  std::vector<SequencePlan> plans = plan_sequences(std::move(found), offsets.stride);
  check_sequence_decisions(config, plans, find_undecided_families(context, plans), offsets.stride,
                           findings);
  for (SequencePlan& plan : plans) {
    allocate_ranges(plan, offsets);
    for (const SequenceCopy& copy : plan.copies) {
      check_headroom(copy, get_planned_headroom(plan, copy, offsets), findings);
    }
  }
}

const RegisterCheck kSequences("sequences", check_sequences);

}  // namespace
}  // namespace pgreshard

#include "operations/install/install_sequences.hpp"

#include <map>

#include "core/directory/routes/shard_offsets.hpp"
#include "core/postgres/lock_timeout.hpp"
#include "cutover/sequences/sequence_changes.hpp"

namespace pgreshard {
namespace {

// Updates `copy` with the last value drawn before the change, which later shards must pass.
void change_sequence(Session& shard, const SequenceChange& change, SequenceCopy& copy,
                     Steps& steps) {
  const bool is_altered = !change.target.is_current;
  steps.take({shard.name(), change.description,
              is_altered ? "SHARE ROW EXCLUSIVE on the sequence, for a moment" : ""},
             [&] {
               SequenceRecord record;
               run_with_lock_timeout(shard, change.description,
                                     [&] { record = apply_sequence_change(shard, change); });
               copy.state.record = record;
               if (is_altered) {
                 copy.state.last_value = record.previous_value;
                 copy.state.is_called = true;
               }
             });
}

}  // namespace

void install_sequences(const Config& config, Directory& directory,
                       const std::vector<SequenceShard>& shards, Steps& steps,
                       const std::function<bool(const SequencePlan&)>& is_selected) {
  const ShardOffsets offsets = get_shard_offsets(config, directory.find_installation());
  std::map<std::string, Session*> sessions;
  std::vector<ShardSequences> found;
  for (const auto& [session, sharding_schema] : shards) {
    sessions[session->name()] = session;
    found.push_back(
        {session->name(), read_moving_sequences(*session, *sharding_schema, config.sequences)});
  }
  for (SequencePlan& plan : plan_sequences(std::move(found), offsets.stride)) {
    if (!plan.is_decided || plan.has_ambiguous_step) {
      continue;  // created since the preflight check; the next check or verify reports it
    }
    if (is_selected && !is_selected(plan)) {
      continue;
    }
    allocate_ranges(plan, offsets);
    for (const std::size_t index : get_change_order(plan, offsets)) {
      SequenceCopy& copy = plan.copies[index];
      if (const auto change = get_sequence_change(plan, copy, offsets)) {
        change_sequence(*sessions.at(copy.shard), *change, copy, steps);
      }
    }
  }
}

}  // namespace pgreshard

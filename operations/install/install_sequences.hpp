#pragma once

#include <vector>

#include "core/directory/directory.hpp"
#include "core/sequences/sequence_plan.hpp"
#include "operations/install/steps.hpp"

namespace pgreshard {

struct SequenceShard {
  Session* session = nullptr;
  const ShardingSchema* sharding_schema = nullptr;  // read through `session`
};

// Makes the sequences of `shards` draw values that no other shard draws. `shards` lists every shard
// that has the application's schema, home first. Unless `steps` is a dry run, each must be recorded
// in `directory` and have the current shard format. By default every sequence is selected.
void install_sequences(const Config& config, Directory& directory,
                       const std::vector<SequenceShard>& shards, Steps& steps,
                       const std::function<bool(const SequencePlan&)>& is_selected = {});

}  // namespace pgreshard

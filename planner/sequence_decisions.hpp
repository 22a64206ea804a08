#pragma once

#include <vector>

#include "core/sequences/sequence_plan.hpp"
#include "core/sequences/tenant_sequences.hpp"
#include "planner/check_context.hpp"

namespace pgreshard {

// Reports each sequence whose decision in `config` is missing, contradictory or impossible. The
// remedy for a missing one ends with the whole `sequences` section, which decides all of them.
// The undecided sequences of one of `families` are reported once, with the advice per_tenant.
void check_sequence_decisions(const SequenceConfig& config, const std::vector<SequencePlan>& plans,
                              const std::vector<SequenceFamily>& families, int stride,
                              Findings& findings);

// Reports each entry of `config` that matches no sequence on `shard`.
void check_sequence_names(const SequenceConfig& config, Session& shard, CheckPhase phase,
                          Findings& findings);

}  // namespace pgreshard

#pragma once

#include <vector>

#include "core/directory/routes/attempts.hpp"
#include "core/directory/routes/routes.hpp"
#include "core/sequences/sequences.hpp"

// Sequences that the application creates while it runs, and that a destination therefore lacks.
namespace pgreshard {

// Gives the destination the sequences.per_tenant of the attempt's tenants, with their options and
// values. Call it once the destination's guards are `arriving`, which takes the DDL out of the
// pause, and again in the pause once the source's writers are gone.
void copy_tenant_sequences(Session& source, Session& destination, const SequenceConfig& config,
                           const std::string& tenant_type, const Attempt& attempt);

// Creates those of the source's `sequences` that the destination lacks. Throws PreconditionError
// for one that fills a column, or that install has spaced or given a range: a copy of it would
// repeat the source's values.
void create_missing_sequences(Session& source, Session& destination,
                              const std::vector<MovingSequence>& sequences);

}  // namespace pgreshard

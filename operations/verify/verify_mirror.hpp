#pragma once

#include "operations/verify/verify_run.hpp"

namespace pgreshard {

// Compares the mirror, if there is one, with each shard at that feed's sync points, and with home's
// reference tables. A process that runs a feed yields its lease meanwhile.
VerifyParts plan_mirror_parts(const Config& config, Directory& directory,
                              const VerifyRequest& request);

}  // namespace pgreshard

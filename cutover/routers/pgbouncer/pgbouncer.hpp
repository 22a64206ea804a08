#pragma once

#include <memory>

#include "cutover/routers/router.hpp"

namespace pgreshard {

// A PgBouncer with a pool for each shard, and an alias for each tenant that its `*` entry does not
// serve. It connects at the first use. The alias file is always written whole from the directory,
// so no process can lose another's change.
std::unique_ptr<Router> make_pgbouncer(const Config& config, const PgBouncerConfig& pooler);

}  // namespace pgreshard

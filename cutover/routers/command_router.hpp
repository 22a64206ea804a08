#pragma once

#include <memory>

#include "cutover/routers/router.hpp"

namespace pgreshard {

// A router that the operator's programs control. Each runs once for each tenant, and must be
// idempotent, because recovery cannot tell which of them has run.
std::unique_ptr<Router> make_command_router(const Config& config,
                                            const CommandRouterConfig& commands);

}  // namespace pgreshard

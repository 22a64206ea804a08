#pragma once

#include <string>

#include "core/config/config.hpp"

namespace pgreshard {

// The application's schema on `shard` as an SQL script, as it would be without pgreshard.
std::string dump_application_schema(const Config& config, const Endpoint& shard);

}  // namespace pgreshard

#pragma once

#include "core/config/config.hpp"
#include "core/postgres/connection/session.hpp"
#include "core/util/errors.hpp"

// What in a database would react to the objects that we add to it. These apply to the shards, a
// separate directory and the mirror alike, and only read.
namespace pgreshard {

// Publications that would send our tables to their subscribers, unless accept.publications lists
// them.
Problems check_publications(Session& database, const AcceptConfig& accept);

// Event triggers that our DDL would fire, unless accept.triggers lists them.
Problems check_event_triggers(Session& database, const AcceptConfig& accept);

}  // namespace pgreshard

#pragma once

#include "core/ownership/classification/classification.hpp"
#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// classify() for work that goes on while the rules lag behind the schema. A rule whose table does
// not exist is skipped. A table with no rule moves to `catalog.ignored`, unless it has one of our
// triggers: then it has been renamed or altered, and is still a problem. `catalog` must be this
// session's.
Classification classify_covered_tables(Session& session, Catalog& catalog, TenancyConfig tenancy);

// The oids of the tables that have one of our triggers, enabled or not.
std::set<std::uint32_t> find_tables_with_our_triggers(Session& session);

}  // namespace pgreshard

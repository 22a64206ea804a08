#pragma once

#include "core/directory/routes/routes.hpp"

// The routes of tenants that have no rows.
namespace pgreshard {

// Records since when each of `empty` has had no rows, and forgets that time for each of `others`.
void record_empty_tenants(Directory& directory, const Tenants& empty, const Tenants& others);

// Those that have been recorded as empty for at least `min_age`, sorted.
Tenants load_empty_tenants(Directory& directory, Duration min_age);

// Deletes the routes of those tenants that are recorded as empty, are on home, and are in no live
// move. An unknown tenant is on home too, so no client's route changes.
void delete_home_routes(Directory& directory, const Tenants& tenants);

}  // namespace pgreshard

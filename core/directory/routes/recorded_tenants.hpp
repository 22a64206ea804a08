#pragma once

#include "core/directory/directory.hpp"

namespace pgreshard {

// Those of `tenants` that have a row in the directory, even one that routes them to home.
Tenants select_recorded_tenants(Directory& directory, const Tenants& tenants);

}  // namespace pgreshard

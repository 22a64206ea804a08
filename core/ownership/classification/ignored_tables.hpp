#pragma once

#include <functional>

#include "core/config/config.hpp"
#include "core/postgres/catalog.hpp"

namespace pgreshard {

// read_catalog() without the relations that an `ignore` rule of `tenancy` covers, and without the
// foreign keys that point at them. Catalog::ignored has both.
Catalog read_managed_catalog(Session& session, const TenancyConfig& tenancy);

// Moves the relations that `is_ignored` accepts, and the keys to them, into `catalog.ignored`.
void ignore_relations(Catalog& catalog,
                      const std::function<bool(const QualifiedName&)>& is_ignored);

}  // namespace pgreshard

#pragma once

#include <set>

#include "core/postgres/catalog.hpp"
#include "operations/install/install_tables.hpp"

// What a worker may do by itself after a migration that was run by hand.
namespace pgreshard {

// The tables that all of `catalogs` have, with the same column names, types and foreign keys. The
// others may be in the middle of a migration.
std::set<QualifiedName> find_uniform_tables(const std::vector<Catalog>& catalogs);

// Fences the tenant tables among `uniform_tables` that have no fence, with their parents, and the
// new partitions of those that have one. Then spaces the new sequences that every shard has. Does
// nothing unless every shard has a sharding schema.
void install_new_tables(const Config& config, Directory& directory, ConnectedShards& shards,
                        const std::set<QualifiedName>& uniform_tables, Steps& steps);

}  // namespace pgreshard

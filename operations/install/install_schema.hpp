#pragma once

#include "core/config/config.hpp"
#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// Whether the database has any table of the application that is not ignored.
bool has_application_tables(Session& shard, const TenancyConfig& tenancy);

// Gives an empty shard the application's schema, by pg_dump, in one transaction. Excludes what is
// ours or ignored, publications, subscriptions, and what only a superuser could create.
void copy_schema(const Config& config, Session& shard);

// Runs `statements`, which build indexes on empty tables, in the open transaction. From 17 on, an
// index build ignores the session's search path, so for that time the application's functions
// carry `search_path` themselves.
void run_index_statements(Session& shard, const std::string& statements,
                          const std::string& search_path);

}  // namespace pgreshard

#pragma once

#include <string>

#include "core/postgres/connection/session.hpp"

// The right of a migration's sessions to write to a shard's copies and reference rows
// (cutover/sql/shard2_migrations.sql). It ends with the session that granted it, which the server
// closes after 15 s without a statement.
namespace pgreshard {

// Revokes any earlier token, and returns a new one for the setting pgreshard.migration_token.
std::string grant_migration_token(Session& shard);

// Returns once every transaction that has used a token has ended.
void revoke_migration_tokens(Session& shard);

// The token's first write of a shared row on its origin waits for allow_shared_row_writes(). Call
// both on the session that granted the token.
bool is_shared_row_write_waiting(Session& shard);
void allow_shared_row_writes(Session& shard);

}  // namespace pgreshard

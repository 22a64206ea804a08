#pragma once

#include <string>

#include "core/model/endpoint.hpp"
#include "core/postgres/connection/session.hpp"

// A postgres_fdw server for each shard: all that `query` leaves in a database. We never put a
// password into a user mapping, since home is usually the directory too.
namespace pgreshard {

std::string format_foreign_server_name(const std::string& shard);

// Makes what is missing. A server that an administrator owns is used as it is. Throws
// PreconditionError that says what to grant.
void ensure_foreign_server(Session& home, const Endpoint& shard);

// Call it while handling the error of a first read from that server. Says what credentials lack.
[[noreturn]] void explain_foreign_failure(const SqlError& error, const std::string& home,
                                          const std::string& shard);

}  // namespace pgreshard

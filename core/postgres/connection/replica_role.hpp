#pragma once

#include <string_view>

// Statements that set session_replication_role = replica, so that our DDL fires none of the
// application's event triggers. They do nothing for a role that lacks the right; the preflight
// checks report that.
//
// They use SET, because some managed services allow the statement but not set_config(). A SET
// clause on our functions would not do: only a role with that right could then restore a dump.
namespace pgreshard {

// Every Session runs it. The directory's connection does not, because it needs its own triggers.
inline constexpr std::string_view kSetReplicaRole =
    "DO 'BEGIN SET session_replication_role = replica; "
    "EXCEPTION WHEN insufficient_privilege THEN END';";

// Until the end of the transaction.
inline constexpr std::string_view kSetLocalReplicaRole =
    "DO 'BEGIN SET LOCAL session_replication_role = replica; "
    "EXCEPTION WHEN insufficient_privilege THEN END';";

}  // namespace pgreshard

#pragma once

#include <string>
#include <string_view>

// Session state that is set through a connection pooler stays on a backend that the application
// uses next. A pooler gives its client a process id of its own, so it is detected by comparing that
// id with pg_backend_pid(). A TCP proxy passes the backend's id through.
namespace pgreshard {

// A statement that changes nothing, and fails unless the backend has `reported_pid`, the value of
// PQbackendPID(). Send it first in the message that sets session state: the server skips the
// statements after an error, so the check costs no round trip.
std::string get_direct_connection_guard(int reported_pid);

// The guard, and then the statement that sets application_name to `label`. Connect with an empty
// one: PgBouncer would set it before the guard runs, and leave it for clients that send none.
std::string get_session_preamble(int reported_pid, const std::string& label);

// Throws PreconditionError for `endpoint_name` if `sqlstate` is that of a failed guard.
void throw_if_pooled(const std::string& endpoint_name, std::string_view sqlstate);

}  // namespace pgreshard

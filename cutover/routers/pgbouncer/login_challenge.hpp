#pragma once

#include <string>

#include "core/postgres/connection/connection_string.hpp"

namespace pgreshard {

// How a server or a pooler answers the start of a login.
struct LoginChallenge {
  enum class Kind {
    no_answer,  // the connection failed or timed out
    rejected,
    accepted,  // with no password
    scram,
    other_method,
  };

  Kind kind = Kind::no_answer;
  std::string detail;  // the error's message, or SCRAM's salt and iteration count

  [[nodiscard]] bool is_failure() const { return kind <= Kind::rejected; }
  bool operator==(const LoginChallenge&) const = default;
};

// Starts a login as `role` to `database` at `location`, and disconnects before a password is due.
// It therefore needs no credentials, and causes no failed authentication.
LoginChallenge request_login_challenge(ConnectionOptions location, const std::string& database,
                                       const std::string& role);

}  // namespace pgreshard

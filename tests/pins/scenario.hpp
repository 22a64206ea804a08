#pragma once

#include <list>

#include "tests/fence/scenario.hpp"

// What the tests of pgreshard.pin_tenant and pgreshard.pin_reads share.
namespace pgreshard::test {

/// Each isolation level, with and without READ ONLY.
inline std::vector<std::string> list_transaction_modes() {
  std::vector<std::string> modes;
  for (const char* isolation : {read_committed, repeatable_read, serializable}) {
    for (const char* access : {"READ WRITE", "READ ONLY"}) {
      modes.push_back(fmt::format("ISOLATION LEVEL {} {}", isolation, access));
    }
  }
  return modes;
}

inline std::string build_pin(const std::string& arguments = "'1'", const std::string& mode = "") {
  return fmt::format("BEGIN {}; SELECT pgreshard.pin_tenant({})", mode, arguments);
}

/// The SQLSTATE of `sql` on a new connection of the application.
inline std::string get_sqlstate(const Database& shard, const std::string& sql) {
  return shard.app().sqlstate(sql);
}

/// A pin of tenant 1 that is blocked when the constructor returns.
class WaitingPin {
 public:
  explicit WaitingPin(const Database& shard, const std::string& mode = "") : client_(shard.app()) {
    const std::string pid = client_.value("SELECT pg_backend_pid()");
    client_.run("SET pgreshard.pin_timeout = '90s'; SET lock_timeout = '1ms'");
    client_.send(build_pin("'1'", mode));
    REQUIRE(wait_until([&] {
      return shard.count("pg_stat_activity",
                         "wait_event IN ('PgSleep', 'advisory') AND pid = " + pid) == 1;
    }));
  }

  /// Waits for the pin's SQLSTATE, which is empty on success.
  std::string wait_for_sqlstate() {
    try {
      client_.finish();
      return "";
    } catch (const SqlFailure& failure) {
      return failure.state;
    }
  }

  Client& get_client() { return client_; }

 private:
  Client client_;
};

}  // namespace pgreshard::test

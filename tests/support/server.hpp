#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "tests/support/client.hpp"
#include "tests/support/initdb_template.hpp"
#include "tests/support/port.hpp"
#include "tests/support/process.hpp"

namespace pgreshard::test {

/// The superuser.
inline constexpr const char* admin_role = "postgres";
/// Owns the tables and runs pgreshard, with the documented rights and no others.
inline constexpr const char* owner_role = "reshard";
/// The application: may read and write the tables, nothing more.
inline constexpr const char* app_role = "app";

/// A PostgreSQL program, from $PGRESHARD_TEST_PGBIN or else `pg_config --bindir`.
std::string get_postgres_program(const std::string& name);

/// A throwaway PostgreSQL server on loopback, with the three roles. It stops with this object, or
/// with the test process. Make one only to change, restart or crash it.
class Server {
 public:
  /// `settings` are lines of postgresql.conf.
  explicit Server(const std::string& settings = "");

  /// The servers that all tests of this process share. Tests leave their settings alone.
  static Server& shared(std::size_t index = 0);

  /// A streaming standby, whose application_name is "standby".
  [[nodiscard]] std::unique_ptr<Server> standby(const std::string& settings = "") const;
  void promote() const;

  void stop();
  /// Stops with no checkpoint, so that the next start recovers from the WAL.
  void crash();
  void start();
  /// Stops, adds `settings` to postgresql.conf, and starts.
  void restart(const std::string& settings = "");

  [[nodiscard]] bool running() const { return postmaster_.has_value(); }
  [[nodiscard]] int port() const { return port_.number(); }
  [[nodiscard]] std::string url(const std::string& database, const std::string& role) const;
  [[nodiscard]] Client admin() const;
  [[nodiscard]] std::filesystem::path get_data_directory() const { return directory_ / "data"; }
  /// The log since the last start.
  [[nodiscard]] std::string log() const;

 private:
  Server(const Server& primary, const std::string& settings);
  void run_program(const std::string& name, Arguments arguments) const;
  void configure(const std::string& settings) const;
  void end(int signal);

  std::filesystem::path directory_;
  InitdbTemplate initdb_template_;
  Port port_;
  std::optional<Process> postmaster_;
};

}  // namespace pgreshard::test

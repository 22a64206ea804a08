#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "tests/support/client.hpp"
#include "tests/support/port.hpp"
#include "tests/support/process.hpp"

namespace pgreshard::test {

struct PoolerPlan {
  /// Lines of [pgbouncer], which override trust authentication and transaction pooling.
  std::string settings;
  /// Lines of [databases], before the alias file.
  std::string databases;
  /// Lines of auth_file beside the admin's, whose password is "operator".
  std::string users = R"("app" "")";
};

/// A throwaway PgBouncer on loopback, which includes an alias file that starts empty.
class Pooler {
 public:
  explicit Pooler(const PoolerPlan& plan = {});

  void start();
  void stop() { process_.reset(); }

  [[nodiscard]] std::filesystem::path file() const { return directory_ / "tenants.ini"; }
  /// Its entry under `router: {pgbouncer: [...]}`, with further `keys`, and with another file.
  [[nodiscard]] std::string entry(const std::string& keys = "",
                                  const std::filesystem::path& written = {}) const;
  /// For the application.
  [[nodiscard]] std::string url(const std::string& alias) const;
  [[nodiscard]] Client console() const;
  [[nodiscard]] int port() const { return port_.number(); }
  /// How often the log since the last start has `text`.
  [[nodiscard]] std::size_t count_in_log(const std::string& text) const;
  [[nodiscard]] std::size_t count_reloads() const { return count_in_log("RELOAD command"); }

  /// The database to which an alias leads, by asking through it.
  [[nodiscard]] std::string get_alias_database(const std::string& alias) const;
  [[nodiscard]] std::vector<std::string> list_paused_aliases() const;

 private:
  std::filesystem::path directory_;
  Port port_;
  std::optional<Process> process_;
};

}  // namespace pgreshard::test

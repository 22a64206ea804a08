#pragma once

#include <regex>

#include "tests/support/harness.hpp"

// What the tests of a database's other users share: roles, backups and subscribers.
namespace pgreshard::test {

/// A private server with more roles: `shop_owner`, of which pgreshard's role is a member, `dba`,
/// which is one too, `backup_grants`, `backup_all` with pg_read_all_data, and `analyst`.
struct ServerWithRoles : Server {
  ServerWithRoles() {
    admin().run(
        "CREATE ROLE shop_owner LOGIN ROLE reshard; CREATE ROLE dba LOGIN IN ROLE shop_owner;"
        "CREATE ROLE backup_grants LOGIN; CREATE ROLE backup_all LOGIN IN ROLE pg_read_all_data;"
        "CREATE ROLE analyst LOGIN");
  }
};

/// Gives the database to `dba` and its tables to `shop_owner`, and lets `backup_grants` read them.
inline void assign_roles(const Database& database) {
  database.admin().run(fmt::format(R"(
      ALTER DATABASE {0} OWNER TO dba;
      GRANT CREATE ON DATABASE {0} TO shop_owner;
      GRANT CREATE ON SCHEMA public TO shop_owner;
      REASSIGN OWNED BY reshard TO shop_owner;
      GRANT SELECT ON ALL TABLES IN SCHEMA public TO backup_grants;
      GRANT SELECT ON ALL SEQUENCES IN SCHEMA public TO backup_grants;
      ALTER DEFAULT PRIVILEGES FOR ROLE reshard IN SCHEMA public REVOKE ALL ON TABLES FROM app;
      ALTER DEFAULT PRIVILEGES FOR ROLE reshard IN SCHEMA public REVOKE ALL ON SEQUENCES FROM app)",
                                   database.name()));
}

/// Runs pg_dump as `role`, and returns the archive. Throws with its output if it fails.
inline std::filesystem::path create_backup(const Database& database, const std::string& role,
                                           const Arguments& options = {}) {
  auto archive = create_temp_directory() / "backup";
  Arguments command{get_postgres_program("pg_dump"), "--format=custom", "--no-sync", "--file",
                    archive};
  command.append_range(options);
  command.push_back(database.url(role));
  run_checked({.command = command});
  return archive;
}

/// Runs pg_restore as `role`. Throws at its first error.
inline void restore_backup(const std::filesystem::path& archive, const Database& database,
                           const std::string& role, const Arguments& options = {}) {
  Arguments command{get_postgres_program("pg_restore"), "--exit-on-error", "--dbname",
                    database.url(role)};
  command.append_range(options);
  command.push_back(archive);
  run_checked({.command = command});
}

/// A database on another server that subscribes to `publication`, through the slot `warehouse`.
/// `schema` creates its tables.
class Subscriber : public Database {
 public:
  Subscriber(Server& subscriber_server, const Database& publisher, const std::string& schema,
             const std::string& publication)
      : Database(subscriber_server) {
    run(schema);
    admin().run(fmt::format("CREATE SUBSCRIPTION warehouse CONNECTION {} PUBLICATION {}",
                            literal(publisher.url(admin_role)), publication));
    REQUIRE(wait_until([&] { return count("pg_subscription_rel", "srsubstate <> 'r'") == 0; }));
  }
  Subscriber(const Subscriber&) = delete;
  Subscriber& operator=(const Subscriber&) = delete;
  ~Subscriber() { (void)admin().sqlstate("DROP SUBSCRIPTION warehouse"); }

  /// Waits until `table` equals the publisher's, and fails the test at the first apply error.
  void require_caught_up(const Database& publisher, const std::string& table) const {
    const auto count_errors = [&] {
      return count("pg_stat_subscription_stats", "apply_error_count > 0");
    };
    REQUIRE(wait_until([&] {
      return count_errors() > 0 ||
             read_table_contents(*this, table) == read_table_contents(publisher, table);
    }));
    INFO(server().log());
    REQUIRE(count_errors() == 0);
  }
};

/// The errors that `check --json` prints.
inline std::vector<nlohmann::json> get_check_errors(const Fleet& fleet) {
  const nlohmann::json report = fleet.run({"check", "--json"}).json();
  std::vector<nlohmann::json> errors;
  for (const auto& problem : report.at("problems")) {
    if (problem.at("severity") == "error") errors.push_back(problem);
  }
  return errors;
}

/// The statements at the end of a problem's remedy, or "" if it has none.
inline std::string get_remedy_sql(const nlohmann::json& problem) {
  const std::string remedy = problem.at("remedy");
  std::smatch match;
  return std::regex_search(remedy, match, std::regex("(^|: )((ALTER|BEGIN|GRANT).*;)$"))
             ? match.str(2)
             : "";
}

}  // namespace pgreshard::test

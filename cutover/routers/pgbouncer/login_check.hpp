#pragma once

#include <set>
#include <string>
#include <vector>

#include "cutover/routers/pgbouncer/aliases.hpp"
#include "cutover/routers/pgbouncer/login_challenge.hpp"
#include "cutover/routers/pgbouncer/setup.hpp"
#include "cutover/routers/router.hpp"

namespace pgreshard {

// Shows, before a pause, that a tenant's clients can log in to the destination through the pooler.
//
// A `probe` logs in and queries. So does any other role of the clients if the pooler asks for no
// password. If it does ask, the evidence is a server connection that the role already has on the
// destination, or else that both shards answer its login with the same SCRAM salt.
class LoginCheck {
 public:
  // Precondition: the pooler has loaded the entries of `layout`.
  LoginCheck(const Config& config, const PgBouncerConfig& pooler, PoolerConsole& console,
             const PoolerSetup& setup, const AliasLayout& layout, const RouteChange& change);

  // Checks the roles that `checked_roles` lacks, and adds them to it. Throws PreconditionError, or
  // TimedOut if the pooler does not answer. A login that works also opens backends in the
  // destination's shared pool, so that the clients need not wait for them after the pause.
  void run(std::set<std::string>& checked_roles);

 private:
  [[nodiscard]] std::string get_entry(const std::string& shard) const;
  [[nodiscard]] bool leads_to(const std::string& entry, const std::string& shard) const;
  [[nodiscard]] std::set<std::string> find_client_roles() const;
  [[nodiscard]] std::set<std::string> find_listed_roles() const;
  void check_auth_query() const;
  void check_role(const std::string& role, bool is_in_use) const;
  void check_probe(const Endpoint& probe) const;
  void compare_salts(const ConnectionOptions& location, const std::string& role,
                     const LoginChallenge& source, const LoginChallenge& destination) const;
  [[nodiscard]] bool compare_shards(const std::string& role, const LoginChallenge& pooled) const;
  void log_in(ConnectionOptions login) const;
  void warm_up_pool(ConnectionOptions login) const;
  [[noreturn]] void refuse_failure(const std::string& role, const LoginChallenge& answer) const;
  [[noreturn]] void refuse_salt(const std::string& role) const;
  [[nodiscard]] std::string describe_login(const std::string& role) const;

  const Config& config_;
  const PgBouncerConfig& pooler_;
  PoolerConsole& console_;
  const PoolerSetup& setup_;
  const AliasLayout& layout_;
  const RouteChange& change_;
  ConnectionOptions location_;
  std::set<std::string> aliases_;  // the write aliases of the tenants
  PoolerConsole::Databases databases_;
  std::vector<PoolerConsole::Pool> pools_;
};

// Whether the pooler's auth_user can run auth_query through an alias that leads to the shared pool
// of `shard`. It cannot if the servers accept it without a password, and the pooler does not.
bool can_authenticate_through_pool(const PgBouncerConfig& pooler, const std::string& shard);

// Whether any connection has reached the shared pool of `shard` since the pooler started.
bool has_pool_been_used(PoolerConsole& console, const std::string& shard);
// Whether an alias can connect to that pool. It logs in as the pooler's `admin`, whom the shard
// need not accept.
bool can_connect_to_pool(const PgBouncerConfig& pooler, PoolerConsole& console,
                         const std::string& shard);

}  // namespace pgreshard

#pragma once

#include "tests/fence/scenario.hpp"
#include "tests/support/pgbouncer.hpp"

// What the tests of routers share: the ledger's tenants behind PgBouncer.
namespace pgreshard::test {

inline constexpr const char* with_read_alias = "read_alias: \"tenant_{tenant}_ro\"";

inline std::string format_pooled_config(const std::vector<std::string>& poolers,
                                        const std::string& move_keys = "") {
  return fmt::format("tenant: {{column: tenant_id}}\nmove: {{{}}}\nrouter: {{pgbouncer: [{}]}}",
                     move_keys, fmt::join(poolers, ", "));
}

struct PooledLedger : InstalledLedger {
  explicit PooledLedger(const std::vector<std::string>& poolers,
                        const std::string& move_keys = "") {
    configure(format_pooled_config(poolers, move_keys));
    ok({"install"});
  }
};

inline LedgerPlan plan_pooled_ledger(const Pooler& pooler, int tenant) {
  return {.tenant = tenant,
          .isolations = {read_committed, repeatable_read},
          .url = pooler.url(fmt::format("tenant_{}", tenant))};
}

/// The address of `database` in the syntax of PgBouncer and of libpq.
inline std::string format_address(const Database& database) {
  return fmt::format("host=127.0.0.1 port={} dbname={}", database.server().port(), database.name());
}

/// Writes an executable shell script, and returns its path.
inline std::string write_script(const std::filesystem::path& path, const std::string& text) {
  write_file(path, "#!/bin/sh\nset -eu\n" + text);
  std::filesystem::permissions(path, std::filesystem::perms::owner_all);
  return path;
}

}  // namespace pgreshard::test

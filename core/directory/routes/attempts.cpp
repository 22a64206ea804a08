#include "core/directory/routes/attempts.hpp"

#include <algorithm>

#include "core/directory/store.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {

Attempt begin_attempt(Directory& directory, const Tenants& tenants, const std::string& source) {
  Attempt attempt;
  for (const auto& row : directory.store().query("SELECT * FROM pgreshard.begin_attempt($1, $2)",
                                                 format_array(to_strings(tenants)), source)) {
    attempt.tenants.push_back({row[0].c_str()});
    attempt.epoch = {row[1].as<std::int64_t>()};
  }
  std::sort(attempt.tenants.begin(), attempt.tenants.end());
  return attempt;
}

bool commit_route(Directory& directory, const Attempt& attempt, const std::string& destination) {
  return directory.store()
      .query("SELECT pgreshard.commit_attempt($1, $2, $3)",
             format_array(to_strings(attempt.tenants)), attempt.epoch.value, destination)[0][0]
      .as<bool>();
}

bool has_recorded_attempt(Directory& directory, const TenantId& tenant, Epoch attempt) {
  return !directory.store()
              .query(
                  "SELECT FROM pgreshard.tenant_routes r, pgreshard.unbroken_since u "
                  "WHERE r.tenant = $1 AND $2::bigint BETWEEN u.attempt AND r.attempt",
                  tenant.text, attempt.value)
              .empty();
}

bool commit_with_pending_fence(Directory& directory, const Attempt& attempt,
                               const std::string& destination, const std::string& lost) {
  bool committed = false;
  directory.store().transact([&] {
    committed = commit_route(directory, attempt, destination);
    if (committed) {
      directory.store().query(
          "UPDATE pgreshard.tenant_routes SET previous_epoch = NULL WHERE tenant = ANY ($1)",
          format_array(to_strings(attempt.tenants)));
      directory.store().query(
          "INSERT INTO pgreshard.fence_debts SELECT $1, unnest($2::text[]) ON CONFLICT DO NOTHING",
          lost, format_array(to_strings(attempt.tenants)));
    }
  });
  return committed;
}

void void_attempt(Directory& directory, const Attempt& attempt) {
  directory.store().query(
      "UPDATE pgreshard.tenant_routes SET attempt = pgreshard.fresh_epoch() "
      "WHERE tenant = ANY ($1) AND attempt = $2 AND epoch < $2",
      format_array(to_strings(attempt.tenants)), attempt.epoch.value);
}

void run_with_routes_locked(Directory& directory, const Tenants& tenants, Duration timeout,
                            const std::function<void()>& work) {
  directory.store().transact([&] {
    directory.store().query(
        "SELECT set_config('idle_in_transaction_session_timeout', $2, true) "
        "FROM pgreshard.tenant_routes WHERE tenant = ANY ($1) FOR SHARE",
        format_array(to_strings(tenants)), std::to_string(timeout.count()));
    work();
  });
}

}  // namespace pgreshard

#include "core/directory/routes/empty_routes.hpp"

#include "core/directory/store.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {

void record_empty_tenants(Directory& directory, const Tenants& empty, const Tenants& others) {
  directory.store().query(
      "UPDATE pgreshard.tenant_routes SET empty_since = CASE WHEN empty_since IS NULL THEN now() "
      "END WHERE tenant = ANY ($1) AND empty_since IS NULL "
      "OR empty_since IS NOT NULL AND tenant = ANY ($2)",
      format_array(to_strings(empty)), format_array(to_strings(others)));
}

Tenants load_empty_tenants(Directory& directory, Duration min_age) {
  return parse_tenant_rows(
      directory.store().query("SELECT tenant FROM pgreshard.tenant_routes "
                              "WHERE empty_since <= now() - $1 * interval '1 ms' "
                              "ORDER BY tenant COLLATE \"C\"",
                              min_age.count()));
}

void delete_home_routes(Directory& directory, const Tenants& tenants) {
  directory.store().query(
      "DELETE FROM pgreshard.tenant_routes r "
      "WHERE tenant = ANY ($1) AND shard = $2 AND empty_since IS NOT NULL AND NOT EXISTS ("
      "SELECT FROM pgreshard.move_tenants t WHERE t.tenant = r.tenant "
      "AND stage NOT IN ('done', 'aborted', 'rolled_back'))",
      format_array(to_strings(tenants)), directory.installation().home);
}

}  // namespace pgreshard

#include "core/directory/routes/recorded_tenants.hpp"

#include "core/directory/store.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {

Tenants select_recorded_tenants(Directory& directory, const Tenants& tenants) {
  if (tenants.empty()) {
    return {};
  }
  return parse_tenant_rows(
      directory.store().query("SELECT tenant FROM pgreshard.tenant_routes WHERE tenant = ANY ($1)",
                              format_array(to_strings(tenants))));
}

}  // namespace pgreshard

#include "copier/references/replicated_parent_rows.hpp"

#include <fmt/format.h>

#include <set>

#include "copier/backfill/row_transfer.hpp"
#include "copier/shared/shared_row_sql.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {

Keys ReplicatedParentRows::find_deleted_keys(const Keys& keys) const {
  const Keys found =
      source.run(build_select_sql(table, get_identity_columns(table), build_key_condition(keys)))
          .values();
  const std::set<Key> present(found.begin(), found.end());
  Keys gone = keys;
  std::erase_if(gone, [&](const Key& key) { return present.contains(key); });
  return gone;
}

bool ReplicatedParentRows::update(const Keys& keys, const std::string& condition) const {
  const Keys rows = source
                        .run(build_select_sql(table, table.stored_columns(),
                                              all_of({build_key_condition(keys), condition})))
                        .values();
  const std::string of_other_tenants = all_of(
      {build_identity_condition(table, keys, "t"), build_other_tenant_test(scope, table, "t")});
  return rows.empty() ||
         (!table.key.empty() &&
          destination.run(build_select_sql(table, {}, of_other_tenants)).empty() &&
          !try_in_savepoint(destination, [&] { destination.run(build_upsert_sql(table, rows)); }));
}

std::string ReplicatedParentRows::build_key_condition(const Keys& keys) const {
  return all_of({build_identity_condition(table, keys, "t"), scope.holds(table, "t")});
}

std::string build_lock_replica_sql(const TenantId& base) {
  return fmt::format("SELECT FROM pgreshard.guards WHERE tenant = {} AND state = 'away' FOR SHARE",
                     quote_literal(base.text));
}

}  // namespace pgreshard

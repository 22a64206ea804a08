#include "core/directory/moves/seals.hpp"

#include <algorithm>

#include "core/directory/store.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {

void store_seal_batch(Directory& directory, MoveId move, const SealBatch& seal_batch) {
  Tenants tenants;
  std::vector<std::string> owners;
  std::vector<std::string> sums;
  for (const SealBatch::Seal& seal : seal_batch.seals) {
    tenants.push_back(seal.tenant);
    owners.push_back(seal.owner);
    sums.push_back(seal.sums);
  }
  Store& store = directory.store();
  store.transact([&] {
    delete_seals(directory, move, tenants);
    store.query("INSERT INTO pgreshard.sealings VALUES ($1, $2, $3, $4, $5)",
                seal_batch.epoch.value, move.value, seal_batch.version, seal_batch.snapshot,
                seal_batch.shape);
    store.query(
        "INSERT INTO pgreshard.seals SELECT $1, tenant, $2, owner, sums "
        "FROM unnest($3::text[], $4::text[], $5::text[]) seal(tenant, owner, sums)",
        move.value, seal_batch.epoch.value, format_array(to_strings(tenants)), format_array(owners),
        format_array(sums));
  });
}

std::vector<SealBatch> load_seal_batches(Directory& directory, MoveId move,
                                         const Tenants& tenants) {
  std::vector<SealBatch> seal_batches;
  // A shape is large, so only the first seal of each batch stores it.
  for (const auto& row : directory.store().query(
           "SELECT epoch, version, snapshot, CASE WHEN lag(epoch) OVER (ORDER BY epoch, tenant) IS "
           "DISTINCT FROM epoch THEN shape END, tenant, owner, sums FROM pgreshard.seals s "
           "JOIN pgreshard.sealings ON epoch = sealing "
           "WHERE s.move = $1 AND tenant = ANY ($2::text[]) ORDER BY epoch, tenant",
           move.value, format_array(to_strings(tenants)))) {
    if (!row[3].is_null()) {
      seal_batches.push_back(
          {{row[0].as<std::int64_t>()}, row[1].as<int>(), row[2].c_str(), row[3].c_str(), {}});
    }
    seal_batches.back().seals.push_back({{row[4].c_str()}, row[5].c_str(), row[6].c_str()});
  }
  return seal_batches;
}

Tenants find_sealed_tenants(Directory& directory, MoveId move) {
  Tenants tenants = parse_tenant_rows(
      directory.store().query("SELECT tenant FROM pgreshard.seals WHERE move = $1", move.value));
  std::sort(tenants.begin(), tenants.end());
  return tenants;
}

void delete_seals(Directory& directory, MoveId move, const Tenants& tenants) {
  Store& store = directory.store();
  store.transact([&] {
    store.query("DELETE FROM pgreshard.seals WHERE move = $1 AND tenant = ANY ($2::text[])",
                move.value, format_array(to_strings(tenants)));
    store.query(
        "DELETE FROM pgreshard.sealings WHERE move = $1 "
        "AND NOT EXISTS (SELECT FROM pgreshard.seals WHERE sealing = epoch)",
        move.value);
  });
}

}  // namespace pgreshard

#include "core/ownership/schema_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/ownership/classification/covered_tables.hpp"
#include "core/ownership/classification/ignored_tables.hpp"
#include "core/ownership/classification/split_schema.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {

std::shared_ptr<const ShardingSchema> read_sharding_schema(Session& session, const Config& config) {
  return read_sharding_schema(session, config, read_splits(session));
}

std::shared_ptr<const ShardingSchema> read_sharding_schema(Session& session, const Config& config,
                                                           const Splits& splits) {
  Catalog catalog = read_managed_catalog(session, config.tenancy);
  const Classification classification =
      apply_splits(classify_covered_tables(session, catalog, config.tenancy), splits);
  refuse_on_errors(classification.problems);
  return classification.sharding_schema;
}

Splits read_splits(Session& shard) {
  Splits splits;
  if (!shard
           .run("SELECT FROM pg_tables WHERE schemaname = 'pgreshard' AND tablename = "
                "'fenced_splits'")
           .empty()) {
    for (const Row row : shard.run(
             "SELECT definition FROM pgreshard.fenced_splits ORDER BY tenant COLLATE \"C\"")) {
      splits.push_back(decode_split(row.view(0)));
    }
  }
  return splits;
}

Tenants canonicalize_tenants(Session& session, const std::string& tenant_type,
                             const std::vector<std::string>& typed) {
  Tenants tenants;
  try {
    // The number of a bucket stays as it is.
    const std::string query = fmt::format(
        "SELECT regexp_replace(name, '#\\d+$', '')::{}::text || "
        "coalesce(substring(name FROM '#\\d+$'), '') FROM unnest($1::text[]) name",
        tenant_type);
    for (const Row& row : session.query(query, {format_array(typed)})) {
      tenants.push_back({row.text(0)});
    }
  } catch (const SqlError& error) {
    if (!error.is(sqlstate::kDataException)) {
      throw;
    }
    throw UsageError(fmt::format("tenants are values of type {}: {}", tenant_type, error.what()));
  }
  std::sort(tenants.begin(), tenants.end());
  tenants.erase(std::unique(tenants.begin(), tenants.end()), tenants.end());
  return tenants;
}

}  // namespace pgreshard

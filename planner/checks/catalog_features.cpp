#include <fmt/format.h>

#include <algorithm>

#include "core/postgres/connection/search_path.hpp"
#include "core/util/sql_text.hpp"
#include "planner/check_context.hpp"
#include "planner/sql/postgres18_features.hpp"
#include "planner/sql/unknown_catalog_values.hpp"

// A kind of relation, column, type or constraint that is not on the allow-list could change which
// rows a tenant owns or what a copy of them needs, so it is refused.
namespace pgreshard {
namespace {

constexpr int kPostgres18 = 180000;

void check_unknown_values(const InspectedShard& shard, Findings& findings) {
  for (const Row& row : query_catalog(*shard.session, sql::unknown_catalog_values,
                                      {format_copied_table_oids(shard)})) {
    const std::string object = fmt::format("{} on {}", row.view(0), shard.name());
    if (row.view(1) == "pg_class.relam") {
      findings.error("access-method", object,
                     fmt::format("uses the table access method {}; only heap is known to put every "
                                 "change in the change stream",
                                 row.view(2)),
                     fmt::format("ALTER TABLE {} SET ACCESS METHOD heap;", row.view(0)));
    } else {
      findings.error("unknown", object,
                     fmt::format("has {} = {}, a feature that this release of pgreshard does not "
                                 "know, so a move could lose rows",
                                 row.view(1), row.view(2)),
                     "upgrade pgreshard, or define the object without that feature");
    }
  }
}

// `install` gives an empty shard the origin's schema, which its server must be able to parse.
void check_older_servers(const CheckContext& context, Findings& findings) {
  const InspectedShard& origin = context.origin();
  std::vector<std::string> older_shards;
  for (const InspectedShard& shard : context.shards) {
    if (shard.empty() && shard.session->server_version() < kPostgres18) {
      older_shards.push_back(shard.name());
    }
  }
  if (older_shards.empty() || origin.session->server_version() < kPostgres18) {
    return;
  }
  std::vector<std::string> table_oids;
  for (const Table& table : origin.catalog.tables) {
    table_oids.push_back(std::to_string(table.oid));
  }
  std::vector<std::string> features;
  for (const Row& row :
       query_catalog(*origin.session, sql::postgres18_features, {format_array(table_oids)})) {
    features.push_back(row.text(0));
  }
  if (!features.empty()) {
    findings.error("older-server", join_with_commas(older_shards),
                   fmt::format("cannot take the schema of {}, which needs PostgreSQL 18 for {}",
                               origin.name(), format_name_sample(features)),
                   "use PostgreSQL 18 there, or create an equivalent schema there before "
                   "`pgreshard install`");
  }
}

void check_catalog_features(const CheckContext& context, Findings& findings) {
  for (const InspectedShard& shard : context.shards) {
    check_unknown_values(shard, findings);
  }
  check_older_servers(context, findings);
}

const RegisterCheck kCatalogFeatures("catalog-features", check_catalog_features);

}  // namespace
}  // namespace pgreshard

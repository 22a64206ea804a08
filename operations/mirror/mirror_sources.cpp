#include "operations/mirror/mirror_sources.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/directory/routes/routes.hpp"
#include "core/directory/routes/splits.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

// Of a feed whose tenants have all been taken.
constexpr const char* kDropHandedKeys =
    "DELETE FROM pgreshard.stale_keys WHERE move < 0 "
    "AND NOT EXISTS (SELECT FROM pgreshard.sources WHERE handed_by = -move);";

void align_splits(Session& mirror, const Splits& splits) {
  nlohmann::json list = nlohmann::json::array();
  for (const Split& split : splits) {
    list.push_back({{"tenant", split.tenant.text},
                    {"definition", encode_split(split)},
                    {"parts", to_strings(list_parts(split))}});
  }
  mirror.query("SELECT pgreshard.align_splits($1)", {list.dump()});
}

// Begins a statement that has the tenants as `given`.
std::string with_given(const TenantEpochs& tenants) {
  std::vector<std::string> names;
  std::vector<std::int64_t> epochs;
  for (const auto& [tenant, epoch] : tenants) {
    names.push_back(tenant.text);
    epochs.push_back(epoch.value);
  }
  return fmt::format(
      "WITH given (tenant, epoch) AS "
      "(SELECT * FROM unnest({}::text[], '{{{}}}'::bigint[]))",
      quote_literal(format_array(names)), fmt::join(epochs, ","));
}

}  // namespace

void reset_sources(Directory& directory, Session& mirror) {
  Splits splits;
  std::vector<Route> routes;
  do {
    splits = load_splits(directory);
    routes = load_all_routes(directory);
  } while (splits != load_splits(directory));
  std::vector<std::string> tenants;
  std::vector<std::string> shards;
  std::vector<std::string> epochs;
  for (const Route& route : routes) {
    if (route.epoch != Epoch{}) {
      tenants.push_back(route.tenant.text);
      shards.push_back(route.write);
      epochs.push_back(std::to_string(route.epoch.value));
    }
  }
  mirror.run("TRUNCATE pgreshard.feeds, pgreshard.sources, pgreshard.source_splits");
  // Creates the row, so that a feed which was never opened can be fenced too.
  for (const Installation::Shard& shard : directory.installation().shards) {
    mirror.query("INSERT INTO pgreshard.feeds VALUES ($1)", {shard.name});
  }
  align_splits(mirror, splits);
  mirror.query(
      "INSERT INTO pgreshard.sources SELECT * FROM unnest($1::text[], $2::text[], $3::bigint[])",
      {format_array(tenants), format_array(shards), format_array(epochs)});
}

FeedSources::FeedSources(const StreamConfig& stream_config, std::string home, const Splits& splits)
    : stream_config_(stream_config),
      home_(std::move(home)),
      mirror_(stream_config.destination, stream_config.session_options()) {
  pgreshard::take_over(mirror_, stream_config_);
  Transaction transaction(mirror_);
  align_splits(mirror_, splits);
  const std::string move = std::to_string(stream_config_.token.move.value);
  mirror_.query(
      "INSERT INTO pgreshard.feeds VALUES ($1, $2) ON CONFLICT (shard) DO UPDATE SET move = $2",
      {stream_config_.source.name, move});
  mirror_.query("SELECT pgreshard.begin_write($1, $2, 'mirror', '{}')",
                {move, std::to_string(stream_config_.token.epoch.value)});
  reload();
  transaction.commit();
}

MirrorSource FeedSources::of(const TenantId& tenant) const {
  const auto found = sources_.find(tenant);
  return found == sources_.end() ? MirrorSource{home_} : found->second;
}

void FeedSources::reload() {
  sources_.clear();
  for (const Row& row : mirror_.run("SELECT tenant, shard, epoch FROM pgreshard.sources")) {
    sources_[{row.text(0)}] = {row.text(1), {row.integer(2)}};
  }
}

Epoch FeedSources::highest_epoch() {
  return {mirror_.prepared("SELECT max(epoch) FROM pgreshard.sources").front().integer(0)};
}

void FeedSources::abandon(const TenantEpochs& tenants) {
  store(tenants, "NULL", "NULL");
}

void FeedSources::release_complete(const TenantEpochs& tenants) {
  store(tenants, "NULL", std::to_string(stream_config_.token.move.value),
        fmt::format("INSERT INTO pgreshard.stale_keys SELECT -move, table_name, key "
                    "FROM pgreshard.stale_keys WHERE move = {};",
                    stream_config_.token.move.value));
}

void FeedSources::keep(const TenantEpochs& tenants) {
  store(tenants, quote_literal(stream_config_.source.name), "NULL");
}

Tenants FeedSources::take_over(const TenantEpochs& tenants) {
  return change(
      tenants,
      fmt::format(
          ", taken AS (UPDATE pgreshard.sources s SET shard = {0}, epoch = g.epoch, "
          "handed_by = NULL FROM given g WHERE s.tenant = g.tenant AND s.epoch < g.epoch "
          "AND s.handed_by IS NOT NULL RETURNING s.tenant), "
          "keys AS (INSERT INTO pgreshard.stale_keys SELECT {1}, table_name, key "
          "FROM pgreshard.stale_keys WHERE move IN "
          "(SELECT -handed_by FROM pgreshard.sources JOIN taken USING (tenant))) TABLE taken;",
          quote_literal(stream_config_.source.name), stream_config_.token.move.value));
}

Tenants FeedSources::adopt(const TenantEpochs& tenants) {
  return change(
      tenants,
      fmt::format(", taken AS (UPDATE pgreshard.sources s SET shard = {0}, epoch = g.epoch, "
                  "handed_by = NULL FROM given g WHERE s.tenant = g.tenant AND s.epoch <= g.epoch "
                  "AND s.shard IS NULL RETURNING s.tenant), "
                  "listed AS (UPDATE pgreshard.feeds SET arrivals = ARRAY(TABLE taken) "
                  "WHERE shard = {0} AND EXISTS (TABLE taken)) TABLE taken;",
                  quote_literal(stream_config_.source.name)));
}

void FeedSources::evict(const TenantEpochs& tenants) {
  Transaction transaction(mirror_, build_begin_write_sql(stream_config_.token, "mirror", {}));
  const std::string held = fmt::format(
      "{}, held AS (SELECT tenant, CASE WHEN s.tenant IS NULL THEN {} ELSE s.shard END AS shard "
      "FROM given g LEFT JOIN pgreshard.sources s USING (tenant) "
      "WHERE coalesce(s.epoch, 0) < g.epoch)",
      with_given(tenants), quote_literal(home_));
  // The second statement sees all that the feeds did before the first had locked them.
  const Rows shut_out =
      mirror_.query(held +
                        " UPDATE pgreshard.feeds SET move = NULL WHERE shard IN (SELECT shard FROM "
                        "pgreshard.feeds WHERE shard IN (SELECT shard FROM held) AND shard <> $1 "
                        "FOR UPDATE SKIP LOCKED) RETURNING shard",
                    {stream_config_.source.name});
  for (const Row& row : shut_out) {
    mirror_.query(held +
                      " INSERT INTO pgreshard.sources SELECT tenant, NULL, 0 FROM held "
                      "WHERE shard = $1 ON CONFLICT (tenant) DO UPDATE SET shard = NULL",
                  {row.text(0)});
  }
  transaction.commit();
  reload();
}

std::optional<Tenants> FeedSources::arrivals() {
  Tenants tenants;
  for (const Row& row :
       mirror_.query("SELECT unnest(arrivals) FROM pgreshard.feeds WHERE shard = $1",
                     {stream_config_.source.name})) {
    tenants.push_back({row.text(0)});
  }
  return tenants.empty() ? std::nullopt : std::optional(tenants);
}

void FeedSources::clear_arrivals() {
  Transaction(mirror_, build_begin_write_sql(stream_config_.token, "mirror", {}))
      .commit("UPDATE pgreshard.feeds SET arrivals = NULL WHERE shard = " +
              quote_literal(stream_config_.source.name) + ";");
}

Tenants FeedSources::change(const TenantEpochs& tenants, const std::string& statements) {
  Tenants changed;
  if (!tenants.empty()) {
    Transaction transaction(mirror_, build_begin_write_sql(stream_config_.token, "mirror", {}));
    for (const Row& row : mirror_.run(with_given(tenants) + statements)) {
      changed.push_back({row.text(0)});
    }
    transaction.commit(kDropHandedKeys);
    reload();
  }
  return changed;
}

void FeedSources::store(const TenantEpochs& tenants, const std::string& shard,
                        const std::string& handed_by, const std::string& also) {
  change(tenants, fmt::format(" INSERT INTO pgreshard.sources SELECT tenant, {0}, epoch, {1} "
                              "FROM given ON CONFLICT (tenant) DO UPDATE "
                              "SET shard = {0}, epoch = excluded.epoch, handed_by = {1}; {2}",
                              shard, handed_by, also));
}

}  // namespace pgreshard

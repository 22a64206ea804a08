#include "core/directory/mirror.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/directory/sql/select_mirror_feeds.hpp"
#include "core/directory/store.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {

const FeedRecord* MirrorRecord::find(const std::string& shard) const {
  const auto found = std::ranges::find(feeds, shard, &FeedRecord::shard);
  return found == feeds.end() ? nullptr : &*found;
}

std::optional<MirrorRecord> find_mirror(Directory& directory) {
  directory.installation();
  const pqxx::result found = directory.store().query("SELECT id, address FROM pgreshard.mirror");
  if (found.empty()) {
    return std::nullopt;
  }
  MirrorRecord mirror{found[0][0].c_str(), found[0][1].c_str()};
  for (const auto& row : directory.store().query(sql::select_mirror_feeds)) {
    mirror.feeds.push_back(
        {{row[0].as<std::int64_t>()},
         row[1].c_str(),
         row[2].as<bool>(),
         row[3].is_null() ? std::nullopt : std::optional(Duration(row[3].as<std::int64_t>())),
         row[4].c_str(),
         row[5].c_str(),
         row[6].is_null() ? MoveProgress() : read_progress(nlohmann::json::parse(row[6].c_str()))});
  }
  return mirror;
}

bool record_mirror(Directory& directory, const MirrorRecord& mirror,
                   const std::vector<std::string>& shards) {
  bool is_ours = false;
  directory.store().transact([&] {
    is_ours = !directory.store()
                   .query(
                       "INSERT INTO pgreshard.mirror AS m (id, address) VALUES ($1, $2) "
                       "ON CONFLICT (only_row) DO UPDATE SET address = $2 WHERE m.id = $1 "
                       "RETURNING id",
                       mirror.id, mirror.address)
                   .empty();
    if (is_ours) {
      directory.store().query(
          "WITH added AS (INSERT INTO pgreshard.moves (source, destination, together) "
          "SELECT name, name, false FROM unnest($1::text[]) name "
          "WHERE name NOT IN (SELECT shard FROM pgreshard.mirror_feeds) RETURNING id, source) "
          "INSERT INTO pgreshard.mirror_feeds TABLE added",
          format_array(shards));
    }
  });
  return is_ours;
}

std::vector<std::string> find_unmirrored_shards(Directory& directory) {
  std::vector<std::string> shards;
  for (const auto& row : directory.store().query(
           "SELECT name FROM pgreshard.shards s "
           "WHERE CASE WHEN name NOT IN (SELECT shard FROM pgreshard.mirror_feeds) THEN "
           "EXISTS (SELECT FROM pgreshard.tenant_routes r WHERE r.shard = s.name) END ORDER BY "
           "1")) {
    shards.emplace_back(row[0].c_str());
  }
  return shards;
}

bool may_feed(Directory& directory, FencingToken token) {
  return !directory.store()
              .query(
                  "SELECT FROM pgreshard.mirror_feeds JOIN pgreshard.moves ON id = move "
                  "WHERE move = $1 AND lease_epoch = $2 AND NOT is_ending",
                  token.move.value, token.epoch.value)
              .empty();
}

void record_caught_up(Directory& directory, FencingToken token, Duration age) {
  directory.store().query(
      "UPDATE pgreshard.mirror_feeds SET caught_up_to = now() - $3::float8 * interval '1 ms', "
      "alarm = '' FROM pgreshard.moves WHERE id = move AND move = $1 AND lease_epoch = $2 "
      "RETURNING set_config('synchronous_commit', 'off', true)",
      token.move.value, token.epoch.value, static_cast<std::int64_t>(age.count()));
}

void set_feed_alarm(Directory& directory, MoveId feed, const std::string& alarm) {
  directory.store().query(
      "UPDATE pgreshard.mirror_feeds SET alarm = $2 WHERE move = $1 AND alarm <> $2", feed.value,
      alarm);
}

void begin_ending_feed(Directory& directory, MoveId feed) {
  directory.store().query(
      "WITH ending AS (UPDATE pgreshard.mirror_feeds SET is_ending = true WHERE move = $1) "
      "UPDATE pgreshard.moves SET lease_epoch = NULL WHERE id = $1",
      feed.value);
}

void forget_feed(Directory& directory, MoveId feed) {
  directory.store().transact([&] {
    directory.store().query("SELECT FROM pgreshard.mirror FOR UPDATE");
    directory.store().query("DELETE FROM pgreshard.mirror_feeds WHERE move = $1", feed.value);
    directory.store().query(
        "DELETE FROM pgreshard.mirror WHERE NOT EXISTS (SELECT FROM pgreshard.mirror_feeds)");
  });
}

std::map<TenantId, Succession> find_successions(Directory& directory, const Tenants& tenants) {
  std::map<TenantId, Succession> found;
  for (const auto& row : directory.store().query(
           "SELECT tenant, coalesce(epoch, 0), previous_epoch FROM unnest($1::text[]) tenant "
           "LEFT JOIN pgreshard.tenant_routes USING (tenant)",
           format_array(to_strings(tenants)))) {
    found[{row[0].c_str()}] = {
        {row[1].as<std::int64_t>()},
        row[2].is_null() ? std::nullopt : std::optional(Epoch{row[2].as<std::int64_t>()})};
  }
  return found;
}

}  // namespace pgreshard

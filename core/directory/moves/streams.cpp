#include "core/directory/moves/streams.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/directory/mirror.hpp"
#include "core/directory/moves/lease.hpp"
#include "core/directory/sql/form_wave.hpp"
#include "core/directory/sql/store_prepared_reverse.hpp"
#include "core/directory/store.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

constexpr std::array<std::string_view, 3> kShareNames{"nothing", "publications", "slot"};

}  // namespace

Share parse_share(std::string_view name) {
  return static_cast<Share>(std::ranges::find(kShareNames, name) - kShareNames.begin());
}

std::string format_stream_name(const Installation& installation, MoveId move) {
  return fmt::format("pgreshard_{}_{}", installation.fleet, move.value);
}

std::string get_stream_name_pattern(const Installation& installation) {
  return fmt::format("^pgreshard_{}_[0-9]+$", installation.fleet);
}

void record_stream(Directory& directory, FencingToken token, bool may_exist) {
  const pqxx::result changed = directory.store().query(
      "UPDATE pgreshard.moves SET has_stream = $3 WHERE id = $1 AND lease_epoch = $2",
      token.move.value, token.epoch.value, may_exist);
  require_lease(changed.affected_rows() > 0, token);
}

void record_share(Directory& directory, FencingToken token, Share share) {
  const pqxx::result changed = directory.store().query(
      "UPDATE pgreshard.moves SET share = $3 WHERE id = $1 AND lease_epoch = $2", token.move.value,
      token.epoch.value, std::string(kShareNames.at(std::to_underlying(share))));
  require_lease(changed.affected_rows() > 0, token);
}

void record_prepared_reverse(Directory& directory, FencingToken token, bool may_exist) {
  const pqxx::result changed = directory.store().query(
      "UPDATE pgreshard.moves SET prepared_reverse = CASE WHEN $3 THEN "
      "nextval(pg_get_serial_sequence('pgreshard.moves', 'id')) END "
      "WHERE id = $1 AND lease_epoch = $2",
      token.move.value, token.epoch.value, may_exist);
  require_lease(changed.affected_rows() > 0, token);
}

void store_prepared_reverse(Directory& directory, FencingToken token, const Tenants& tenants,
                            const std::function<bool()>& is_allowed) {
  directory.store().transact([&] {
    directory.store().query(
        "SELECT pg_advisory_xact_lock(hashtextextended('pgreshard reverse replication', 0))");
    if (is_allowed()) {
      directory.store().query(sql::store_prepared_reverse, token.move.value, token.epoch.value,
                              format_array(to_strings(tenants)));
    }
  });
}

bool form_wave(Directory& directory, const std::vector<FencingToken>& tokens) {
  std::vector<std::string> moves;
  std::vector<std::string> epochs;
  for (const FencingToken& token : tokens) {
    moves.push_back(std::to_string(token.move.value));
    epochs.push_back(std::to_string(token.epoch.value));
  }
  return directory.store()
             .query(sql::form_wave, format_array(moves), format_array(epochs))
             .affected_rows() > 0;
}

std::vector<MoveId> find_slot_readers(Directory& directory, MoveId wave) {
  std::vector<MoveId> moves;
  for (const auto& row : directory.store().query(
           "SELECT id FROM pgreshard.moves WHERE wave = $1 AND share = 'slot' AND has_stream",
           wave.value)) {
    moves.push_back({row[0].as<std::int64_t>()});
  }
  return moves;
}

Share find_max_share(Directory& directory, MoveId wave, MoveId except) {
  Share largest = Share::nothing;
  for (const auto& row : directory.store().query(
           "SELECT share FROM pgreshard.moves WHERE wave = $1 AND id <> $2 AND has_stream",
           wave.value, except.value)) {
    largest = std::max(largest, parse_share(row[0].c_str()));
  }
  return largest;
}

std::map<std::string, StreamUser> load_recorded_streams(Directory& directory,
                                                        const std::string& shard) {
  const Installation& installation = directory.installation();
  std::map<std::string, StreamUser> streams;
  for (const auto& row :
       directory.store().query("SELECT unnest(ARRAY[id, coalesce(wave, id)]) FROM pgreshard.moves "
                               "WHERE source = $1 AND has_stream "
                               "UNION SELECT prepared_reverse FROM pgreshard.moves "
                               "WHERE destination = $1 AND prepared_reverse IS NOT NULL",
                               shard)) {
    streams[format_stream_name(installation, {row[0].as<std::int64_t>()})] = StreamUser::move;
  }
  for (const FeedRecord& feed : find_mirror(directory).value_or(MirrorRecord{}).feeds) {
    if (feed.shard == shard) {
      streams[format_stream_name(installation, feed.move)] = StreamUser::mirror;
    }
  }
  return streams;
}

}  // namespace pgreshard

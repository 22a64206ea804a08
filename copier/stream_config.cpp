#include "copier/stream_config.hpp"

#include <fmt/format.h>

#include "core/util/sql_text.hpp"

namespace pgreshard {

SessionOptions StreamConfig::session_options(std::string settings) const {
  return {.label = fmt::format("{} {}", stream, token.epoch.value),
          .settings = std::move(settings)};
}

SessionPool StreamConfig::make_reader_pool(const Endpoint& shard) const {
  return {shard, parallelism, session_options(kReaderSetup)};
}

void terminate_previous_lease_holders(Session& shard, const StreamConfig& stream_config) {
  shard.query(
      "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = current_user "
      "AND substring(application_name FROM '^' || $1 || ' (\\d+)$')::bigint < $2",
      {stream_config.stream, std::to_string(stream_config.token.epoch.value)});
}

void take_over(Session& shard, const StreamConfig& stream_config) {
  terminate_previous_lease_holders(shard, stream_config);
  shard.query(
      "INSERT INTO pgreshard.copies AS c VALUES ($1, $2) "
      "ON CONFLICT (move) DO UPDATE SET lease_epoch = $2 WHERE c.lease_epoch < $2",
      {std::to_string(stream_config.token.move.value),
       std::to_string(stream_config.token.epoch.value)});
}

std::string build_begin_write_sql(FencingToken token, std::string_view purpose,
                                  const Tenants& tenants) {
  return fmt::format("BEGIN; SELECT pgreshard.begin_write({}, {}, {}, {})", token.move.value,
                     token.epoch.value, quote_literal(purpose),
                     quote_literal(format_array(to_strings(tenants))));
}

}  // namespace pgreshard

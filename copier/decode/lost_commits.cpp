#include "copier/decode/lost_commits.hpp"

#include <fmt/format.h>

#include <sstream>

#include "copier/copy_state.hpp"
#include "copier/sql/furthest_position.hpp"
#include "core/postgres/connection/transaction.hpp"

namespace pgreshard {
namespace {

struct WalEnd {
  std::int64_t timeline;
  Lsn lsn;
};

// pg_control_checkpoint() would lag behind a promotion until the next checkpoint.
WalEnd end_of_wal(Session& source) {
  const Rows rows = source.run(
      "SELECT ('x' || left(pg_walfile_name(lsn), 8))::bit(32)::bigint, lsn "
      "FROM pg_current_wal_insert_lsn() lsn");
  return {rows.front().integer(0), Lsn::parse(rows.front().view(1))};
}

// The LSN at which the source's history leaves `timeline`; nullopt if it does not descend from it.
Lsn find_timeline_end(const StreamConfig& stream_config, const WalEnd& now, std::int64_t timeline) {
  if (now.timeline <= timeline) {
    return now.timeline == timeline ? now.lsn : Lsn{};
  }
  Session walsender(stream_config.source,
                    {stream_config.session_options().label, SessionOptions::Kind::replication});
  std::istringstream history(
      walsender.run(fmt::format("TIMELINE_HISTORY {}", now.timeline)).front().text(1));
  for (std::string line; std::getline(history, line);) {
    std::int64_t ancestor = 0;
    std::string left_at;
    if (std::istringstream(line) >> ancestor >> left_at && ancestor == timeline) {
      return Lsn::parse(left_at);
    }
  }
  return {};
}

}  // namespace

std::string build_store_timeline_sql(Session& source, MoveId move) {
  return fmt::format("UPDATE pgreshard.copy_streams SET timeline = {} WHERE move = {};",
                     end_of_wal(source).timeline, move.value);
}

std::optional<Problem> find_lost_commits(const StreamConfig& stream_config, Session& source,
                                         Session& destination) {
  const Rows stored = destination.query(std::string(sql::furthest_position),
                                        {std::to_string(stream_config.token.move.value)});
  if (stored.empty()) {
    return std::nullopt;
  }
  const Lsn received = Lsn::parse(stored.front().view(1));
  const Lsn kept = find_timeline_end(stream_config, end_of_wal(source), stored.front().integer(0));
  if (kept >= received) {
    return std::nullopt;
  }
  return Problem{
      "lost-commits", "shard " + source.name(),
      fmt::format("has lost commits: it was restored, or failed over to a standby that was "
                  "behind. It has kept its WAL up to {}, but the copy on {} has followed it to {}, "
                  "and may hold writes that it has lost",
                  kept.text(), destination.name(), received.text()),
      fmt::format("bring back the newer {}; or save those writes from {}, and then discard them "
                  "there with `pgreshard verify TENANT --repair` or `pgreshard abort TENANT`",
                  source.name(), destination.name())};
}

void accept_lost_commits(const StreamConfig& stream_config) {
  Session source(stream_config.source, stream_config.session_options());
  Session destination(stream_config.destination, stream_config.session_options());
  if (find_lost_commits(stream_config, source, destination)) {
    take_over(destination, stream_config);
    Transaction(destination, build_begin_write_sql(stream_config.token, "progress", {}))
        .commit(build_delete_stream_sql(stream_config.token.move));
  }
}

}  // namespace pgreshard

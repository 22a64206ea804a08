#include "cutover/protocol/older_transactions.hpp"

#include <fmt/format.h>

#include "core/util/sql_text.hpp"
#include "cutover/sql/older_writer.hpp"
#include "cutover/sql/open_transactions.hpp"
#include "cutover/sql/tenant_write_locks.hpp"

namespace pgreshard {
namespace {

std::vector<std::string> get_first_column(const Rows& rows) {
  std::vector<std::string> values;
  for (const Row row : rows) {
    values.push_back(row.text(0));
  }
  return values;
}

}  // namespace

OlderTransactions::OlderTransactions(Session& shard, WaitingPins waiting_pins)
    : waiting_pins_(waiting_pins),
      xid_(shard.run("SELECT pg_current_xact_id()::xid").front().text(0)),
      ids_(get_first_column(shard.run(std::string(sql::tenant_write_locks)))) {}

std::optional<std::string> OlderTransactions::find_blocker(Session& shard) {
  if (!is_prepared_only_) {
    const Rows older = shard.prepared(
        fmt::format("SELECT who FROM ({}) open WHERE virtualxid = ANY ($1) "
                    "OR age(backend_xmin) >= age($2::xid) {} LIMIT 1",
                    sql::open_transactions,
                    waiting_pins_ == WaitingPins::ignore ? "AND NOT is_waiting_pin" : ""),
        {format_array(ids_), xid_});
    if (!older.empty()) {
      // While an older writer lives, every new snapshot looks old. It is the one to name.
      const Rows cause = shard.prepared(std::string(sql::older_writer), {xid_});
      return fmt::format("{} on {}", (cause.empty() ? older : cause).front().text(0), shard.name());
    }
    // Listed only now, since one of those transactions may have ended by being prepared.
    ids_ = get_first_column(shard.run(fmt::format(
        "SELECT transactionid FROM pg_locks WHERE pid IS NULL AND locktype = 'transactionid' "
        "AND virtualtransaction IN (SELECT virtualtransaction FROM ({}) locks WHERE pid IS NULL)",
        sql::tenant_write_locks)));
    is_prepared_only_ = true;
  }
  if (!ids_.empty()) {
    const Rows prepared = shard.prepared(
        "SELECT gid FROM pg_prepared_xacts WHERE transaction::text = ANY ($1) LIMIT 1",
        {format_array(ids_)});
    if (!prepared.empty()) {
      return fmt::format("prepared transaction {} on {}", quote_literal(prepared.front().view(0)),
                         shard.name());
    }
  }
  return std::nullopt;
}

}  // namespace pgreshard

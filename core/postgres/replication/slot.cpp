#include "core/postgres/replication/slot.hpp"

#include "core/util/system/interrupt.hpp"

#include "core/util/sql_text.hpp"

namespace pgreshard {

std::string format_roots_publication_name(const std::string& publication) {
  return publication + "_roots";
}

std::string format_publication_names(const std::string& publication) {
  return quote_literal(publication + "," + format_roots_publication_name(publication));
}

std::optional<SlotState> find_slot(Session& session, const std::string& name) {
  const Rows rows = session.query(
      "SELECT wal_status <> 'lost' AND database = current_database() AND plugin = 'pgoutput', "
      "active, coalesce(restart_lsn, '0/0'), coalesce(confirmed_flush_lsn, '0/0'), "
      "pg_current_wal_lsn() - restart_lsn FROM pg_replication_slots WHERE slot_name = $1",
      {name});
  if (rows.empty()) {
    return std::nullopt;
  }
  const Row row = rows.front();
  return SlotState{row.boolean(0), row.boolean(1), Lsn::parse(row.view(2)), Lsn::parse(row.view(3)),
                   row.integer(4)};
}

void terminate_slot_reader(Session& session, const std::string& name) {
  while (!session
              .query("SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots "
                     "WHERE slot_name = $1 AND active",
                     {name})
              .empty()) {
    sleep_interruptibly(Duration(1));
  }
}

void copy_slot(Session& session, const std::string& original, const std::string& copy) {
  drop_slot(session, copy);
  session.query(
      "SELECT pg_copy_logical_replication_slot(slot_name, $2) FROM pg_replication_slots "
      "WHERE slot_name = $1 AND wal_status <> 'lost' AND confirmed_flush_lsn IS NOT NULL",
      {original, copy});
}

void drop_slot(Session& session, const std::string& name) {
  terminate_slot_reader(session, name);
  session.query(
      "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1",
      {name});
}

}  // namespace pgreshard

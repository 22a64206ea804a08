#include "core/directory/moves/work.hpp"

#include <spdlog/spdlog.h>

#include "core/directory/sql/reverse_replication_candidates.hpp"
#include "core/directory/sql/select_work.hpp"
#include "core/directory/store.hpp"

namespace pgreshard {
namespace {

// For a statement on a session lock, which a failed connection releases anyway.
template <typename... Values>
void query_ignoring_errors(Directory& directory, std::string_view sql, const Values&... values) {
  try {
    directory.store().query(sql, values...);
  } catch (const std::exception& error) {
    spdlog::debug("{}", error.what());
  }
}

bool try_lock_scheduler(Directory& directory) {
  directory.store().dedicate_connection();
  return !directory.store()
              .query(
                  "SELECT set_config('idle_session_timeout', '4s', false) WHERE "
                  "pg_try_advisory_lock(hashtextextended('pgreshard scheduler', 0))")
              .empty();
}

}  // namespace

std::vector<MoveWork> find_work(Directory& directory) {
  std::vector<MoveWork> work;
  for (const auto& row : directory.store().query(sql::select_work)) {
    const auto get_flag = [&](const char* column) { return row[column].as<bool>(); };
    work.push_back({{row["id"].as<std::int64_t>()},
                    row["source"].c_str(),
                    row["destination"].c_str(),
                    get_flag("has_stream"),
                    get_flag("is_leased"),
                    get_flag("is_due"),
                    get_flag("is_reverse_replication"),
                    get_flag("is_urgent"),
                    get_flag("has_alarm"),
                    get_flag("is_idle"),
                    get_flag("is_in_hold"),
                    get_flag("is_new"),
                    get_flag("awaits_wave")});
    if (!row["wave"].is_null()) {
      work.back().wave = MoveId{row["wave"].as<std::int64_t>()};
    }
  }
  return work;
}

Tenants find_reverse_replication_candidates(Directory& directory, MoveId move) {
  return parse_tenant_rows(
      directory.store().query(sql::reverse_replication_candidates, move.value));
}

void register_worker(Directory& directory) {
  directory.store().dedicate_connection();
  directory.store().query(
      "SELECT pg_try_advisory_lock_shared(hashtextextended('pgreshard worker', 0))");
}

void unregister_worker(Directory& directory) {
  query_ignoring_errors(directory, "SELECT pg_advisory_unlock_all()");
}

bool has_workers(Directory& directory) {
  return !directory.store()
              .query(R"(SELECT FROM pg_locks
                  WHERE locktype = 'advisory'
                    AND classid::bigint << 32 | objid::bigint = hashtextextended('pgreshard worker', 0)
                    AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))")
              .empty();
}

SchedulerLock::SchedulerLock(Directory& directory)
    : directory_(directory), is_acquired_(try_lock_scheduler(directory)) {}

SchedulerLock::~SchedulerLock() {
  if (is_acquired_) {
    query_ignoring_errors(directory_,
                          "SELECT set_config('idle_session_timeout', '0', false), "
                          "pg_advisory_unlock(hashtextextended('pgreshard scheduler', 0))");
  }
}

BatchLock::BatchLock(Directory& directory, std::string source)
    : directory_(directory), source_(std::move(source)) {
  directory_.store().dedicate_connection();
  query_ignoring_errors(
      directory_, "SELECT pg_advisory_lock_shared(hashtextextended('pgreshard batch ' || $1, 0))",
      source_);
}

BatchLock::~BatchLock() {
  query_ignoring_errors(
      directory_, "SELECT pg_advisory_unlock_shared(hashtextextended('pgreshard batch ' || $1, 0))",
      source_);
}

}  // namespace pgreshard

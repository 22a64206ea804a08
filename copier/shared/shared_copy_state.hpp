#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/ownership/shared/shared_row_set.hpp"
#include "core/postgres/connection/session.hpp"

// What a shard stores about its copy of a set of shared rows
// (copier/sql/shard2_shared_row_copies.sql).
namespace pgreshard {

// Why a row differs from the origin's.
struct RowConflict {
  bool is_retained = false;  // the old row stays, for the rows that refer to it
  std::string cause;
  bool is_transient = false;         // a lock or a cutover, which a retry will pass
  std::optional<std::string> since;  // a timestamp, once it is stored
};
RowConflict make_row_conflict(bool is_retained, const SqlError& error);
using RowConflicts = std::map<const ClassifiedTable*, std::map<Key, RowConflict>>;

RowConflicts load_row_conflicts(Session& shard, const SharedRowSet& rows);
// Replaces `previous`, which load_row_conflicts() returned, in the open transaction.
void store_row_conflicts(Session& shard, const SharedRowSet& rows, const RowConflicts& previous,
                         const RowConflicts& conflicts);

// One problem for each set, table and kind of conflict that has lasted for `min_age`, and a
// transient one for 30 seconds. With a `set_name`, only for that set.
Problems describe_row_conflicts(Session& shard, Duration min_age, const std::string& set_name = {});

struct SharedCopyPosition {
  std::string origin;
  Lsn position;
  Duration lag{};
};
// The three `values` are those of format_position_values(), or parameters.
std::string build_upsert_position_sql(const std::string& set_name, const std::string& values);
std::string format_position_values(const SharedCopyPosition& copy);

struct SharedCopyState : SharedCopyPosition {
  bool is_streaming = false;  // otherwise `lag` is the time since a stream last stored its position
};
// Returns nullopt if no stream has ever stored a position.
std::optional<SharedCopyState> find_shared_copy_state(Session& shard, const std::string& set_name);

// A copy has one writer: the session that holds this lock.
bool try_lock_shared_copy(Session& shard, const std::string& set_name);
// Ends that session if it has the same application_name as `shard`.
void terminate_shared_copy_writer(Session& shard, const std::string& set_name);

}  // namespace pgreshard

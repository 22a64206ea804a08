#pragma once

#include "copier/apply/stale_keys.hpp"
#include "copier/shared/shared_copy_state.hpp"

namespace pgreshard {

// Makes the shared rows with stale keys equal to the origin's, in the open transaction of `shard`,
// whose triggers are off. A row that fails is added to `conflicts`, and holds up no other:
//
// - A row that the origin has deleted stays while the shard's own rows refer to it, and so do the
//   deleted rows that it refers to.
// - A row that the shard rejects keeps its old version, if it has one.
//
// A key that is in `conflicts` at the start is left alone.
struct SharedRowWriter {
  const SharedRowSet& rows;
  Session& origin;  // in a snapshot
  Session& shard;
  StaleKeys& stale;
  StaleKeys& deleted;  // empty; for the writer's own use
  RowConflicts& conflicts;
  bool has_guards;  // false on the mirror, where no row has to stay

  void run();

 private:
  void for_each_writable_batch(StaleKeys& keys, const ClassifiedTable& table,
                               const std::function<void(const Keys&)>& each);
  Keys find_deleted_keys(const ClassifiedTable& table, const Keys& keys);
  void retain_referenced_rows(const ClassifiedTable& table, const Keys& keys);
  Keys retain_rows(const ClassifiedTable& table, Keys keys, const RowConflict& conflict);
  void retain_parents(const ClassifiedTable& table, const Keys& keys);
  void write_table(const ClassifiedTable& table);
  std::optional<RowConflict> try_write_rows(const ClassifiedTable& table, const Keys& values);
};

}  // namespace pgreshard

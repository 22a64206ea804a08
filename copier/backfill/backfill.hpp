#pragma once

#include "copier/backfill/shared_scan.hpp"
#include "copier/copy_state.hpp"
#include "copier/stream_config.hpp"
#include "core/ownership/scope.hpp"
#include "core/postgres/connection/session_pool.hpp"

namespace pgreshard {

// The state of a table that is one chunk, which has been copied.
TableState make_copied_table_state(const ClassifiedTable& table);

// The chunks into which the scope's rows are divided, and which of them are copied.
struct Backfill {
  const StreamConfig& stream_config;
  const Scope& scope;
  CopyState& state;
  SessionPool& source;
  SessionPool& destination;
  SharedScan::Member* shared_scan = nullptr;

  // Splits each table that has no stored state into chunks. With `reuse_existing_rows`, a table
  // that already has rows on the destination counts as copied, and is corrected by the checksum
  // repair.
  void plan(bool reuse_existing_rows);

  [[nodiscard]] bool complete() const;
  [[nodiscard]] double get_copied_fraction() const;

 private:
  [[nodiscard]] TableState plan_table(const ClassifiedTable& table, bool reuse_existing_rows,
                                      std::size_t worker_index);
  [[nodiscard]] bool owns_copied_rows(const ClassifiedTable& table) const;
};

}  // namespace pgreshard

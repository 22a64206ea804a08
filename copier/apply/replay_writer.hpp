#pragma once

#include <map>
#include <memory>
#include <vector>

#include "copier/apply/table_replay.hpp"
#include "copier/copy_state.hpp"
#include "copier/references/cross_tenant_reference_monitor.hpp"
#include "copier/references/referenced_rows.hpp"
#include "copier/stream_config.hpp"

namespace pgreshard {

// Reduced changes, by the table's index in the sharding schema.
using Batch = std::map<std::size_t, ChangeSet>;

// The destination's side of replay. A table stays on one worker thread until the next commit, so
// rows that share a unique constraint never wait for each other. After an exception it must be
// destroyed.
class ReplayWriter {
 public:
  // `source` reads under the current sync point's snapshot. Everything must outlive the writer.
  ReplayWriter(const StreamConfig& stream_config, const Scope& scope, CopyState& state,
               Session& source, CrossTenantReferenceMonitor& reference_monitor);

  TableReplay& replay(std::size_t table) { return replays_.at(table); }
  [[nodiscard]] const ReferencedRows& referenced_rows() const { return referenced_rows_; }
  KeyFilter& get_key_filter() { return key_filter_; }
  [[nodiscard]] bool has_uncommitted() const { return !worker_of_table_.empty(); }
  Session& get_primary_session() { return *sessions_.front(); }

  // Adds to the open transactions, and stores the keys that are stale.
  void write(const Batch& batch, bool in_parallel);

  // Writes a last batch and fetches all stale rows, on the first worker thread. No other may be
  // open.
  void resolve(const Batch& batch);

  // The first worker thread commits last, with the copy's position. Each other worker thread stores
  // that position for its own tables, so a crash in between repeats nothing.
  void commit(const StreamState& stream);

  // Resets idle_in_transaction_session_timeout on the source's session and on each open
  // transaction.
  void ping_sessions();

 private:
  [[nodiscard]] std::optional<std::size_t> find_pinned_worker(std::size_t table) const;
  Keys apply(Session& destination, std::size_t table, const ChangeSet& changes);
  Session& session(std::size_t worker_index);
  Session& begin(std::size_t worker_index);

  const StreamConfig& stream_config_;
  const Scope& scope_;
  CopyState& state_;
  Session& source_;
  CrossTenantReferenceMonitor& reference_monitor_;
  ReferencedRows referenced_rows_;
  KeyFilter key_filter_;
  std::vector<TableReplay> replays_;
  // Not a SessionPool: a reconnect in the middle of a transaction would lose its earlier
  // statements.
  std::vector<std::unique_ptr<Session>> sessions_;
  std::vector<char> is_open_;
  std::map<std::size_t, std::size_t> worker_of_table_;
};

}  // namespace pgreshard

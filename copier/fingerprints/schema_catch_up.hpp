#pragma once

#include <functional>

#include "copier/backfill/backfill.hpp"
#include "copier/decode/sync_point.hpp"

namespace pgreshard {

// Lets a stream keep its slot after a schema change, at the cost of only what the change touched.
//
//   A table is new, altered, rewritten, or has another rule or key:
//       replay discards its earlier changes, and a repair compares it and the tables that it owns.
//   A partition is new on the source, or dropped there and not yet on the destination:
//       the keys of its rows become stale. Usually there are none.
//   An enum has a new label, which the stream may have under an earlier name:
//       the earlier changes to the tables that use it only mark keys as stale. A table with it in
//       its key is repaired.
//   A partition is dropped on both shards:
//       nothing.
struct SchemaCatchUp {
  const StreamConfig& stream_config;
  const Scope& scope;
  const CopyState& state;
  SyncPointFactory& sync_points;
  Backfill& backfill;
  std::function<void(const ClassifiedTable&, const Keys&)> add_stale_keys;

  // Plans the backfill, and returns the statements that store the new fingerprint and request the
  // repairs; none if nothing has changed. Can be killed and run again until they have committed.
  // Precondition: `state.fingerprint`, whose publications are those of `present`.
  std::string run(StreamFingerprint present);

 private:
  // False if the whole table must be compared instead.
  bool mark_partition_rows(const ClassifiedTable& table, const PartitionChanges& changes);
  // Returns the tables that can hold a new enum label. Adds those with it in their key to
  // `difference.changed_tables`.
  std::set<std::string> find_tables_with_new_labels(FingerprintDifference& difference) const;
  void add_owned_tables(std::set<std::string>& tables) const;
  void extend_replay_exceptions(const FingerprintDifference& difference,
                                const std::set<std::string>& tables_with_new_labels,
                                StreamFingerprint& present) const;
  [[nodiscard]] std::string build_leaf_query(const ClassifiedTable& table,
                                             const LeafFingerprint& leaf) const;
};

}  // namespace pgreshard

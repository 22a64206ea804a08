#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

// Hashes of all that can change a stream's tables with nothing in the stream, and what follows from
// a difference. copier/sql/storage_fingerprint.sql computes them; these functions do no I/O.
namespace pgreshard {

struct LeafFingerprint {
  // 0 once the partition is gone. Such an entry stays while the other shard has the partition.
  std::uint32_t oid = 0;
  std::string schema;
  std::string name;
  bool is_default = false;  // it or an ancestor is a DEFAULT partition
  std::int64_t storage = 0;
};

struct TableFingerprint {
  std::uint32_t oid = 0;
  std::int64_t definition = 0;
  // By a hash of their bounds, so one key means the same rows on both shards.
  std::map<std::string, LeafFingerprint> leaves;
};

struct ShardFingerprint {
  std::string publications;
  std::map<std::string, std::int64_t> types;       // each enum label and composite type
  std::map<std::string, TableFingerprint> tables;  // by quoted name, as everywhere here
};

struct StreamFingerprint {
  ShardFingerprint source;
  ShardFingerprint destination;
  std::map<std::string, std::uint64_t> ownership;  // a hash of each table's rule and key

  // The next two apply to the transactions that commit before the LSN. By the source's oid: the
  // relations whose changes replay discards, because they are gone or a repair covers them.
  std::map<std::uint32_t, std::uint64_t> skipped_until;
  // The tables whose changes only mark keys as stale, because a row's partition or enum label may
  // be gone.
  std::map<std::string, std::uint64_t> refetched_until;
};

// The partitions of one table that were created, attached, detached or dropped.
struct PartitionChanges {
  // The rows of these must be fetched again.
  std::vector<LeafFingerprint> stale_on_source;
  std::vector<LeafFingerprint> stale_on_destination;
  // These should have no rows of the stream's tenants.
  std::vector<LeafFingerprint> new_on_destination;
  std::vector<LeafFingerprint> dropped_only_on_destination;  // as the source has them
};

struct FingerprintDifference {
  std::set<std::string> changed_tables;  // new, dropped, or to be compared
  std::set<std::uint32_t> removed_source_relations;
  std::map<std::string, PartitionChanges> partition_changes;  // of the other tables
  std::vector<std::string> new_source_types;                  // keys of ShardFingerprint::types

  [[nodiscard]] bool is_empty() const {
    return changed_tables.empty() && partition_changes.empty();
  }
};

// A new enum label or composite type is no difference. Adds to `present` the entries of the
// partitions that only one shard has dropped.
FingerprintDifference compare_fingerprints(const StreamFingerprint& stored,
                                           StreamFingerprint& present);

ShardFingerprint decode_shard_fingerprint(const std::string& text);
StreamFingerprint decode_stream_fingerprint(const std::string& text);
std::string encode_stream_fingerprint(const StreamFingerprint& fingerprint);

}  // namespace pgreshard

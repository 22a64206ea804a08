#pragma once

#include <optional>
#include <set>
#include <string>

#include "core/directory/directory.hpp"
#include "core/ownership/shared/shared_row_set.hpp"
#include "core/postgres/connection/session_pool.hpp"

namespace pgreshard {

// An expression, for home: whether a reference row has been written since `install` last
// synchronized every shard.
inline constexpr std::string_view kHasReferenceWrites =
    "(SELECT coalesce(pg_sequence_last_value('pgreshard.reference_writes'), 0) <> "
    "synchronized_reference_writes FROM pgreshard.this_shard)";

// Orders a cutover after the reference stream, so that a tenant's row never arrives before the
// reference row that it refers to, and its old owner has run the referential actions before it
// left.
class ReferenceBarrier {
 public:
  ReferenceBarrier(const Config& config, Directory& directory,
                   const std::shared_ptr<const ShardingSchema>& sharding_schema, std::string source,
                   const std::string& destination);

  // Before each round of attempts. Returns what they have to wait for, if anything. Throws
  // PreconditionError if the stream is needed and no worker runs, or if rows of `tenants` refer to
  // a reference row that the destination will not have.
  std::optional<std::string> find_blocker(const Tenants& tenants);

  // In the pause, once the source's guards are closed. The stream works between the two calls. Both
  // throw TimedOut.
  void request_position(Deadline deadline);
  void wait_for_position(Deadline deadline);

 private:
  std::optional<std::string> catch_up(SessionPool& shard, bool has_writes, bool is_destination);
  Problems find_conflicting_references(const Tenants& tenants, Session& source, SessionPool& shard,
                                       bool is_source);

  const Config& config_;
  Directory& directory_;
  SharedRowSet rows_;
  std::string source_;
  SessionPool home_;
  SessionPool destination_;
  std::optional<Lsn> requested_position_;
  std::set<std::string> compared_;  // shards
  Deadline conflict_timeout_ = kNoDeadline;
};

}  // namespace pgreshard

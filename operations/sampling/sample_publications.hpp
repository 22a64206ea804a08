#pragma once

#include <string>

#include "core/ownership/sharding_schema.hpp"
#include "core/postgres/connection/session.hpp"
#include "cutover/schema_change.hpp"

namespace pgreshard {

// The two publications of one write sample, which exist for as long as this object.
//
// The application's UPDATE and DELETE fail on a table that publishes them and has no replica
// identity. So such a table publishes only its inserts. And a loop on the server, which outlives a
// killed client, drops the publications when a table loses its identity or `control` disconnects.
class SamplePublications {
 public:
  // `control` must outlive it. The server drops the publications after `max_lifetime` at the
  // latest.
  SamplePublications(const Endpoint& home, const SessionOptions& options, Session& control,
                     const ShardingSchema& sharding_schema, Duration max_lifetime);
  ~SamplePublications();
  SamplePublications(const SamplePublications&) = delete;
  SamplePublications& operator=(const SamplePublications&) = delete;

  // Unique on the server, so it also serves as the slot's name.
  [[nodiscard]] const std::string& get_name() const { return name_; }
  // Throws PermanentError if the server's loop has ended.
  void require_active();

 private:
  void create(const ShardingSchema& sharding_schema);
  void drop() noexcept;

  Session& control_;
  Session monitor_;
  std::string name_;
};

// A warning for each table whose updates and deletes a sample cannot see.
Problems find_insert_only_tables(const ShardingSchema& sharding_schema, int server_version);

// Drops the publications of samples that no longer run, which a crash of the server or a restored
// dump can leave.
SchemaChanges plan_orphaned_sample_cleanup(Session& shard);

}  // namespace pgreshard

#pragma once

#include <functional>

#include "copier/replication_stream.hpp"
#include "copier/schema_cache.hpp"
#include "core/directory/moves/moves.hpp"
#include "mover/lease/lease_loop.hpp"
#include "mover/wave/wave_membership.hpp"

namespace pgreshard {

// With the configured parallelism and chunk size.
StreamConfig make_stream_config(const Config& config, const Installation& installation,
                                const Endpoint& source, const Endpoint& destination,
                                FencingToken token);

// A move whose lease this process holds, and its stored record. For one thread at a time.
class LeasedMove {
 public:
  // `config` is this tenure's own copy, which reserve_connections() changes.
  LeasedMove(Config& config, Directory& directory, const LeaseContext& context, Move record,
             WaveMembership membership)
      : config_(config),
        directory_(directory),
        context_(context),
        membership_(std::move(membership)),
        record_(std::move(record)) {}

  [[nodiscard]] const Config& config() const { return config_; }
  Directory& directory() { return directory_; }
  [[nodiscard]] const Lease& lease() const { return context_.lease; }
  [[nodiscard]] const Move& record() const { return record_; }
  Progress& progress() { return context_.progress; }
  SchemaCache& get_schema_cache() { return schema_cache_; }
  // The rows of `tenants` under the current schema of `shard`.
  Scope read_scope(Session& shard, const Tenants& tenants) {
    return {schema_cache_.get_schema(shard, config_), tenants};
  }

  [[nodiscard]] ReplicationStream::SharedSource get_shared_source() const {
    return {membership_.subscriber.get(), membership_.scan.get()};
  }
  // Precondition: every ReplicationStream that uses the shared source has been destroyed; it holds
  // raw pointers.
  void release_shared_source() { membership_ = {}; }

  // The same move and lease for another thread, which needs its own `directory`.
  [[nodiscard]] LeasedMove clone(Directory& directory) const {
    LeasedMove copy(config_, directory, context_, record_, {});
    copy.schema_cache_ = schema_cache_;
    return copy;
  }

  // From the source to the destination; and the reverse, for writes to the old copy.
  [[nodiscard]] StreamConfig get_stream_config();
  [[nodiscard]] StreamConfig get_old_copy_stream_config();
  // That of record().prepared_reverse, under this lease's epoch.
  [[nodiscard]] StreamConfig get_prepared_stream_config();

  // Each of these replaces record(), and so invalidates references into it.
  void reload();
  void enter(const Tenants& tenants, Stage stage);
  void complete(const Tenants& tenants);
  void set_goal(const Tenants& tenants, Stage goal);

  // Call it before any work but cutover recovery. Waits until the move's peak of connections is
  // within max_connections, and lowers config().move.parallelism to fit; or yields the lease first,
  // if that is requested. Returns at once if the move, or one that it is nested in, has them.
  [[nodiscard]] RunResult reserve_connections();

  // See LeaseContext::has_connected.
  void mark_connected() { context_.has_connected = true; }

 private:
  RunResult wait_for_admission();

  Config& config_;
  Directory& directory_;
  const LeaseContext& context_;
  WaveMembership membership_;
  Move record_;
  SchemaCache schema_cache_;
};

// run_with_lease(), with the record of move `id` loaded for each run. Only the first run uses
// `membership`.
void run_with_leased_move(const Config& config, Directory& directory, MoveId id,
                          Lease::AcquireMode mode,
                          const std::function<RunResult(LeasedMove&)>& work,
                          WaveMembership membership = {});

}  // namespace pgreshard

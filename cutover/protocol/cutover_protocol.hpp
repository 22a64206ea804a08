#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "core/directory/directory.hpp"
#include "core/directory/routes/attempts.hpp"
#include "core/ownership/sharding_schema.hpp"
#include "core/postgres/connection/session_pool.hpp"
#include "cutover/protocol/arming.hpp"
#include "cutover/routers/read_lease_monitor.hpp"
#include "cutover/routers/routers.hpp"
#include "cutover/sequences/sequence_raiser.hpp"

namespace pgreshard {

// Transfers the ownership of tenants from one shard to another, on sessions of its own.
// Precondition: the caller holds the move's lease.
//
// The steps of cut_over(), numbered as in docs/handoff.md:
//
//   prepare()                 1  begin an attempt, mark the destination's guards `arriving`, and
//                                stage the routers' new routes
//   pause_and_commit_route()  2  pause the routers
//                             3  wait for the source's writers, and close its guards
//                             4  apply the final sync point
//                             5  commit_route(), the deciding write
//   roll_forward()            6  open the destination's guards, and redirect the source's
//                             7  repoint and resume the routers
//
// A failure before step 5 leads to abort_attempt(), which reopens the source.
class CutoverProtocol {
 public:
  struct Outcome {
    bool moved = false;
    std::chrono::duration<double, std::milli> pause{};
    std::string blocker;  // why the attempt was aborted, or not begun
  };

  // Brings the destination to a sync point taken after the call, with the source's tables held in
  // ACCESS SHARE mode until cut_over() returns. Throws TimedOut at the deadline.
  using ApplyFinalSyncPoint = std::function<void(Deadline)>;

  CutoverProtocol(const Config& config, Directory& directory,
                  std::shared_ptr<const ShardingSchema> sharding_schema, const std::string& source,
                  const std::string& destination, const SessionOptions& options);

  // Makes the tenants' writers take the lock that a cutover drains.
  void arm(const Tenants& tenants);
  // Describes a transaction that may still write without having seen the last arm(); nullopt if
  // there is none. Does not block.
  std::optional<std::string> find_arming_blocker();
  // Undoes arm() and flip_reads(), for tenants that are not going to be cut over now.
  void cancel_cutover(const Tenants& tenants);

  // One attempt, for armed tenants, in one pause. If it did not move them, the source serves them
  // again; if it throws, recover() must follow. After slow preparations it calls `catch_up`, to
  // minimize the changes in the final sync point. If this process dies during the attempt, its
  // WatchdogProcess finishes or aborts it.
  Outcome cut_over(const Tenants& tenants, const ApplyFinalSyncPoint& apply_final_sync_point,
                   const std::function<void()>& catch_up = {});
  // Waits while the routers' clients may still be opening their connections to the new owner, so
  // that heavy work does not lengthen their stall.
  void wait_for_client_reconnects() const;

  // Finishes or invalidates whatever attempt an earlier process left. Returns the tenants that the
  // destination now owns.
  Tenants recover(const Tenants& tenants);

  // Routes reads to the destination for `lease`, or extends that time. The read route expires by
  // itself.
  void flip_reads(const Tenants& tenants, Duration lease);

 private:
  void warm_up_plans();
  Attempt prepare(const Tenants& tenants, const std::function<void()>& catch_up);
  void stage_routes(const RouteChange& change, const std::function<void()>& catch_up);
  bool pause_and_commit_route(const Attempt& attempt,
                              const ApplyFinalSyncPoint& apply_final_sync_point, Deadline deadline);
  bool open_destination(const Attempt& attempt);
  Deadline roll_forward(const Attempt& attempt);
  bool abort_attempt(const Tenants& tenants);

  const Config& config_;
  Directory& directory_;
  std::shared_ptr<const ShardingSchema> sharding_schema_;
  SessionPool source_;
  SessionPool destination_;
  Routers routers_;
  Arming arming_;
  std::optional<SequenceRaiser> sequences_;
  bool is_warmed_up_ = false;
  Deadline reconnects_end_;
  std::unique_ptr<ReadLeaseMonitor> read_lease_monitor_;  // from the first flip on
};

}  // namespace pgreshard

#pragma once

#include <future>
#include <list>

#include "mover/move_controller.hpp"
#include "operations/scheduler/connection_gate.hpp"
#include "operations/scheduler/job_pool.hpp"
#include "operations/scheduler/scheduling_policy.hpp"

namespace pgreshard {

// Runs stored moves for `worker`, `apply` and `resume`, each move on its own thread. Any number of
// processes may run one: they select moves and acquire the leases under one lock in the directory,
// so max_moves holds for the fleet and a wave goes to one process whole.
//
// For one thread at a time. The destructor joins the running moves.
class Scheduler {
 public:
  Scheduler(const Config& config, Directory& directory, SchedulerMode mode);

  // Queues a run of `tenants` to their stored goal, or to `goal` if given. A later poll() sets the
  // result to that of run_move(). Not for SchedulerMode::worker.
  std::future<void> submit(MoveId move, Tenants tenants, std::optional<Stage> goal = {});

  // Collects the runs that have ended, starts what may start, and returns the work that it saw.
  // Except for a worker, retries while the directory restarts.
  std::vector<MoveWork> poll();

  // Polls until `result` is set, and rethrows its error.
  void wait_for(std::future<void> result);

  // Whether `error`, of work that began at `started`, may be due to a restart of the directory.
  bool is_directory_outage(const std::exception& error, Deadline started);

  static constexpr Duration kPollInterval{100};

 private:
  struct Request {
    MoveId move;
    RunOptions options;
    Tenants split_tenants;  // those whose base or buckets are among its tenants
    Deadline since;         // when it became startable, or started
    std::future<void> run;  // valid while it runs
    std::promise<void> result;
  };

  template <typename Step>
  auto retry_directory(const Step& step);
  bool complete_request(Request& request);
  LocalMoves find_local_moves(const std::vector<MoveWork>& work);
  std::set<MoveId> find_startable_requests(const std::vector<MoveWork>& work);
  void start_selected_moves(const std::vector<MoveWork>& work);
  void start_move(MoveId move, WaveMembership membership);

  const Config& config_;
  Directory& directory_;
  SchedulerMode mode_;
  Deadline last_outage_ = Deadline::min();
  std::list<Request> requests_;
  ConnectionGate connection_gate_;
  JobPool jobs_;
};

}  // namespace pgreshard

#include "cutover/protocol/orphaned_attempt.hpp"

#include "core/directory/routes/attempts.hpp"
#include "core/postgres/connection/session_pool.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/failpoint.hpp"
#include "cutover/fence/guards.hpp"
#include "cutover/protocol/lost_shard.hpp"
#include "cutover/protocol/recovery.hpp"
#include "cutover/routers/routers.hpp"

namespace pgreshard {
namespace {

constexpr std::chrono::seconds kOrphanStatementTimeout{10};

class OrphanRecovery {
 public:
  OrphanRecovery(const Config& config, const OrphanedAttempt& attempt)
      : config_(config), attempt_(attempt), directory_(config), routers_(config, directory_) {}

  void run() {
    if (!attempt_.is_source_lost &&
        !has_recorded_attempt(directory_, attempt_.tenants.front(), attempt_.epoch)) {
      for (const std::string& shard : {attempt_.source, attempt_.destination}) {
        restore_lost_routes(directory_, attempt_.tenants,
                            read_guards(get_session(shard), attempt_.tenants));
      }
    }
    void_attempt(directory_, {attempt_.tenants, attempt_.epoch});
    if (const Tenants moved = select_routed_to(attempt_.destination); !moved.empty()) {
      finish_cutover(moved);
    }
    if (const Tenants remaining = select_routed_to(attempt_.source); !remaining.empty()) {
      abort_cutover(remaining);
    }
    if (first_error_) {
      std::rethrow_exception(first_error_);
    }
  }

 private:
  Session& get_session(const std::string& shard) {
    Session& session =
        sessions_
            .try_emplace(shard, config_.shard(shard), 1, SessionOptions{},
                         build_shard_identity_check(shard, directory_.installation().fleet))
            .first->second[0];
    session.set_deadline(Clock::now() + kOrphanStatementTimeout);
    return session;
  }

  // Defers an error to the end of run(), so that the later steps still run.
  void try_step(const std::function<void()>& step) {
    try {
      step();
    } catch (const OperationError&) {
      first_error_ = first_error_ ? first_error_ : std::current_exception();
    }
  }

  // Omits the tenants whose route a later attempt has set.
  Tenants select_routed_to(const std::string& shard) {
    std::vector<Route> routes = find_routes(directory_, attempt_.tenants);
    std::erase_if(routes, [&](const Route& route) {
      return route.write != shard || route.epoch > attempt_.epoch ||
             (route.epoch == attempt_.epoch) != (shard == attempt_.destination);
    });
    return get_tenants(routes);
  }

  void finish_cutover(const Tenants& tenants) {
    try_step([&] { open_destination(tenants); });
    try_step([&] { routers_.repoint_moved(tenants); });
    try_step([&] { resume_routers(attempt_.destination); });
    try_step([&] { refresh_fence(get_session(attempt_.destination)); });
  }

  void open_destination(const Tenants& tenants) {
    if (attempt_.is_source_lost) {
      fence_returned_shards(config_, directory_);
      open_arriving_guards(tenants);
      return;
    }
    try {
      roll_forward(get_session(attempt_.destination), get_session(attempt_.source), tenants,
                   attempt_.epoch);
    } catch (const ConnectionLost&) {
      // The source's guards are closed, so the destination can open without it.
      open_arriving_guards(tenants);
      throw;
    }
  }

  void open_arriving_guards(const Tenants& tenants) {
    Session& destination = get_session(attempt_.destination);
    Tenants arriving;
    for (const auto& [tenant, guard] : read_guards(destination, tenants)) {
      if (guard.epoch == attempt_.epoch) {
        arriving.push_back(tenant);
      }
    }
    open_guards(destination, arriving, attempt_.epoch);
  }

  void abort_cutover(const Tenants& tenants) {
    hit_failpoint("watchdog-voided");
    if (!attempt_.is_source_lost) {
      try_step([&] {
        reopen_source(get_session(attempt_.source), {tenants, attempt_.epoch}, Arming());
      });
      try_step([&] { resume_routers(attempt_.source); });
      try_step([&] { refresh_fence(get_session(attempt_.source)); });
    }
    // `incoming` precedes `arriving` within one epoch, so it takes the next. A later attempt can
    // still mark the guard `arriving` under that.
    try_step([&] {
      cancel_arrival(get_session(attempt_.destination), {tenants, {attempt_.epoch.value + 1}});
    });
    // The attempt may have published its routes.
    try_step([&] { routers_.repoint(tenants); });
  }

  // A process that has armed a tenant since has already resumed it, and may have paused it again.
  // The row locks keep it from beginning an attempt between the test and the RESUME.
  void resume_routers(const std::string& owner) {
    if (!routers_.serve(attempt_.tenants)) {
      return;
    }
    run_with_routes_locked(directory_, attempt_.tenants, kOrphanStatementTimeout, [&] {
      Tenants paused = select_routed_to(owner);
      try_step([&] { paused = subtract(paused, find_rearmed_tenants(owner)); });
      if (owner == attempt_.destination) {
        routers_.resume_moved(paused);
      } else {
        routers_.resume(paused);
      }
    });
  }

  Tenants find_rearmed_tenants(const std::string& owner) {
    Tenants tenants;
    for (const Row row : get_session(owner).query(
             "SELECT tenant FROM pgreshard.guards WHERE tenant = ANY ($1) AND armed_by > $2 "
             "AND state IN ('armed', 'closed') ORDER BY tenant COLLATE \"C\"",
             {format_array(to_strings(attempt_.tenants)), std::to_string(attempt_.epoch.value)})) {
      tenants.push_back({row.text(0)});
    }
    return tenants;
  }

  const Config& config_;
  const OrphanedAttempt& attempt_;
  Directory directory_;
  Routers routers_;
  std::map<std::string, SessionPool> sessions_;
  std::exception_ptr first_error_;
};

}  // namespace

void recover_orphaned_attempt(const Config& config, const OrphanedAttempt& attempt) {
  hit_failpoint("watchdog-started");
  OrphanRecovery(config, attempt).run();
}

}  // namespace pgreshard

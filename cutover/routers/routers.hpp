#pragma once

#include <functional>
#include <memory>
#include <set>
#include <vector>

#include "cutover/routers/router.hpp"
#include "cutover/routers/router_lock.hpp"

namespace pgreshard {

// All configured routers. A call with `tenants` affects only the routers that serve one of them. If
// a router fails to repoint or resume, the others are still called, and the error is thrown
// afterwards.
class Routers {
 public:
  Routers(const Config& config, Directory& directory);

  // Whether any of them sends reads elsewhere than writes.
  [[nodiscard]] bool has_read_routing() const { return !read_routers_.empty(); }

  [[nodiscard]] bool serve(const Tenants& tenants) const {
    return !find_routers_for(tenants).empty();
  }

  void rebuild();
  // The same for PgBouncer alone, where it costs one RELOAD at most.
  void rebuild_poolers();
  void repoint(const Tenants& tenants);
  // The same for paused tenants whose route may have changed. Any failure is a RetryableError.
  void repoint_moved(const Tenants& tenants);
  void repoint_reads();
  // Loads each PgBouncer's aliases from the routes, with no RELOAD if it has them already.
  void repoint_poolers();

  // The steps of a cutover, in order. check(), stage() and pause() throw TimedOut if a router fails
  // or is late, and PreconditionError if the operator must act first.
  //
  // check() validates and repoints the routers once after each invalidate_cache().
  void check(const RouteChange& change);
  void invalidate_cache() { checked_.clear(); }
  // Takes the RouterLock until end_staging(), so that the pause waits for no other process.
  void stage(const RouteChange& change);
  // resume() must follow, also if this throws.
  void pause(Deadline deadline);
  // Precondition: the staged change is committed. Throws as repoint_moved() does.
  void activate();
  void resume(const Tenants& tenants);
  // Skips the routers that failed in the last activate() or repoint_moved(), because their clients
  // would read an old copy.
  void resume_moved(const Tenants& tenants);
  // Withdraws the staged change unless it was activated. Does nothing if none is staged.
  void end_staging();

  // Repoints and resumes `tenants`. A router that fails to repoint stays paused, except for the
  // `unmoved` ones, whose route is known not to have changed.
  void release(const Tenants& tenants, const Tenants& unmoved = {});

  // Compares each router with the routes. Throws RetryableError if one cannot be reached.
  Problems audit();

 private:
  [[nodiscard]] std::vector<Router*> find_routers_for(const Tenants& tenants) const;
  void run_with_lock(const std::vector<Router*>& routers, const std::function<void(Router*)>& work);

  Directory& directory_;
  std::vector<std::unique_ptr<Router>> routers_;
  std::vector<Router*> poolers_;
  std::vector<Router*> read_routers_;
  std::set<const Router*> checked_;
  std::set<const Router*> outdated_;  // the routers that resume_moved() skips
  RouterLock lock_;
  RouteChange change_;
  std::vector<Router*> staged_;  // the routers that have `change_`
  bool is_activated_ = false;
};

// Calls end_staging() when it is destroyed, so that no exception leaves the RouterLock held.
class StagingGuard {
 public:
  explicit StagingGuard(Routers& routers) : routers_(routers) {}
  ~StagingGuard();
  StagingGuard(const StagingGuard&) = delete;
  StagingGuard& operator=(const StagingGuard&) = delete;

 private:
  Routers& routers_;
};

}  // namespace pgreshard

#include "cutover/routers/routers.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/postgres/errors.hpp"
#include "core/util/system/interrupt.hpp"
#include "cutover/routers/command_router.hpp"
#include "cutover/routers/pgbouncer/pgbouncer.hpp"

namespace pgreshard {
namespace {

// A router that is down or late makes the cutover wait and try again.
void run_as_attempt_step(const std::function<void()>& step) {
  try {
    step();
  } catch (const OperationError& error) {
    check_interrupt();
    const Problem& problem = error.problems().front();
    if (problem.code == "program.cannot-run" || problem.code == "router.wrong-alias") {
      throw;
    }
    throw TimedOut(error.what());
  }
}

}  // namespace

Routers::Routers(const Config& config, Directory& directory)
    : directory_(directory), lock_(config) {
  for (const PgBouncerConfig& pooler : config.pgbouncers) {
    poolers_.push_back(routers_.emplace_back(make_pgbouncer(config, pooler)).get());
    if (!pooler.read_alias.empty()) {
      read_routers_.push_back(poolers_.back());
    }
  }
  for (const CommandRouterConfig& commands : config.command_routers) {
    routers_.push_back(make_command_router(config, commands));
  }
}

std::vector<Router*> Routers::find_routers_for(const Tenants& tenants) const {
  std::vector<Router*> found;
  for (const auto& router : routers_) {
    if (std::ranges::any_of(tenants,
                            [&](const TenantId& tenant) { return router->serves(tenant); })) {
      found.push_back(router.get());
    }
  }
  return found;
}

void Routers::run_with_lock(const std::vector<Router*>& routers,
                            const std::function<void(Router*)>& work) {
  if (routers.empty()) {
    return;
  }
  // `work` may overwrite what is staged.
  end_staging();
  // A process that has lost the lock may have overwritten another's routes with stale ones.
  constexpr int kMaxTries = 3;
  for (int try_count = 0; try_count < kMaxTries; ++try_count) {
    lock_.acquire();
    try {
      run_for_each(routers, work);
    } catch (const std::exception&) {
      if (lock_.release()) {
        throw;
      }
      continue;
    }
    if (lock_.release()) {
      return;
    }
  }
  throw ConnectionLost("the directory connection that holds the router lock was lost repeatedly");
}

void Routers::rebuild() {
  run_with_lock({std::from_range, routers_ | std::views::transform(&std::unique_ptr<Router>::get)},
                [&](Router* router) { router->rebuild(directory_); });
}

void Routers::rebuild_poolers() {
  run_with_lock(poolers_, [&](Router* router) { router->rebuild(directory_); });
}

void Routers::repoint(const Tenants& tenants) {
  run_with_lock(find_routers_for(tenants),
                [&](Router* router) { router->repoint(directory_, tenants); });
}

void Routers::repoint_moved(const Tenants& tenants) {
  const std::vector<Router*> routers = find_routers_for(tenants);
  outdated_ = {routers.begin(), routers.end()};
  try {
    run_with_lock(routers, [&](Router* router) {
      outdated_.insert(router);
      try {
        router->repoint(directory_, tenants);
      } catch (const std::exception&) {
        router->pause_reads(tenants);
        throw;
      }
      outdated_.erase(router);
    });
  } catch (const std::exception& error) {
    check_interrupt();
    throw OperationError(
        {.code = "router.repoint-failed",
         .cause = fmt::format("a router keeps {} paused, because it could not be repointed: {}",
                              describe(tenants), error.what()),
         .remedy = "repair the router, and run `pgreshard resume` unless a worker is running"},
        true);
  }
}

void Routers::repoint_poolers() {
  run_with_lock(poolers_, [&](Router* router) { router->repoint(directory_, {}); });
}

void Routers::repoint_reads() {
  run_with_lock(read_routers_, [&](Router* router) { router->repoint(directory_, {}); });
}

void Routers::check(const RouteChange& change) {
  run_as_attempt_step([&] {
    for (Router* router : find_routers_for(change.tenants)) {
      if (!checked_.contains(router)) {
        router->validate(directory_, change);
        run_with_lock({router}, [&](Router*) { router->synchronize(directory_, change.tenants); });
      }
      checked_.erase(router);
      router->check_logins(change);
      checked_.insert(router);
    }
  });
}

void Routers::stage(const RouteChange& change) {
  change_ = change;
  is_activated_ = false;
  staged_ = find_routers_for(change.tenants);
  if (staged_.empty()) {
    return;
  }
  run_as_attempt_step([&] {
    lock_.acquire();
    for (Router* router : staged_) {
      router->stage(directory_, change_);
    }
  });
}

void Routers::pause(Deadline deadline) {
  if (serve(change_.tenants) && (staged_.empty() || !lock_.renew())) {
    throw TimedOut("the routers were rewritten after the new route was staged");
  }
  run_as_attempt_step([&] {
    for (Router* router : staged_) {
      router->pause(change_, deadline);
    }
  });
}

void Routers::activate() {
  is_activated_ = true;
  outdated_.clear();
  try {
    if (lock_.renew()) {
      run_for_each(staged_, [&](Router* router) { router->activate(change_); });
      return;
    }
  } catch (const std::exception& error) {
    spdlog::warn("{}; repointing the routers from the directory", error.what());
  }
  staged_.clear();
  repoint_moved(change_.tenants);
}

void Routers::resume(const Tenants& tenants) {
  run_for_each(find_routers_for(tenants), [&](Router* router) { router->resume(tenants); });
}

void Routers::resume_moved(const Tenants& tenants) {
  run_for_each(find_routers_for(tenants), [&](Router* router) {
    if (!outdated_.contains(router)) {
      router->resume(tenants);
    }
  });
}

void Routers::end_staging() {
  const std::vector<Router*> staged = std::exchange(staged_, {});
  if (!is_activated_) {
    run_with_lock(staged, [&](Router* router) { router->unstage(directory_); });
  } else if (!staged.empty() && !lock_.release()) {
    repoint(change_.tenants);
  }
}

void Routers::release(const Tenants& tenants, const Tenants& unmoved) {
  const Tenants moved = subtract(tenants, unmoved);
  const std::vector<std::function<void()>> steps{
      [&] { repoint_moved(moved); }, [&] { resume_moved(moved); }, [&] { repoint(unmoved); },
      [&] { resume(unmoved); }};
  run_for_each(steps, [](const auto& step) { step(); });
}

Problems Routers::audit() {
  Problems problems;
  for (const auto& router : routers_) {
    problems.append_range(router->audit(directory_));
  }
  return problems;
}

StagingGuard::~StagingGuard() {
  try {
    const Uninterruptible finish;
    routers_.end_staging();
  } catch (const std::exception& error) {
    spdlog::warn("{}", error.what());
  }
}

}  // namespace pgreshard

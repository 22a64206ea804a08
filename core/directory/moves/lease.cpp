#include "core/directory/moves/lease.hpp"

#include <spdlog/spdlog.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include <utility>

#include "core/directory/sql/renew_lease.hpp"
#include "core/directory/sql/take_lease.hpp"
#include "core/directory/store.hpp"
#include "core/util/errors.hpp"
#include "core/util/system/interrupt.hpp"

namespace pgreshard {
namespace {

constexpr Duration kRenewalInterval{200};
constexpr Duration kDeferredPreemptionDelay = std::chrono::minutes(10);

std::string describe_this_process() {
  utsname host{};
  uname(&host);
  return fmt::format("pid {} on {}", getpid(), &host.nodename[0]);
}

}  // namespace

void require_lease(bool is_held, FencingToken token) {
  if (!is_held) {
    throw RetryableError("lease.lost",
                         fmt::format("another process has taken over move {}", token.move.value));
  }
}

Lease::Lease(const Config& config, MoveId move, AcquireMode acquire_mode, Duration preemption_delay)
    : directory_(config), token_{move} {
  const Deadline preempts_from =
      Clock::now() +
      (acquire_mode == AcquireMode::preempt_later ? kDeferredPreemptionDelay : preemption_delay);
  const auto is_preempting = [&] {
    return (acquire_mode == AcquireMode::preempt || acquire_mode == AcquireMode::preempt_later) &&
           Clock::now() >= preempts_from;
  };
  bool has_logged_holder = false;
  bool has_inherited = false;
  while (!try_acquire(is_preempting())) {
    if (acquire_mode == AcquireMode::try_once) {
      throw LeaseTaken(fmt::format("move {} is leased by another process", move.value));
    }
    if (is_preempting() && !has_inherited) {
      has_inherited = inherit_reservation(directory_, move);
    }
    const pqxx::result holder = directory_.store().query(
        is_preempting() ? "UPDATE pgreshard.moves SET lease_wanted = now() + interval '1 s' "
                          "WHERE id = $1 RETURNING lease_holder, "
                          "set_config('synchronous_commit', 'off', true)"
                        : "SELECT lease_holder FROM pgreshard.moves WHERE id = $1",
        move.value);
    if (!holder[0][0].is_null() && !std::exchange(has_logged_holder, true)) {
      spdlog::info("move {} is leased by another process ({}); waiting for it", move.value,
                   holder[0][0].c_str());
    }
    sleep_interruptibly(Duration(is_preempting() ? 30 : 100));
  }
  renewer_ = std::jthread([this](const std::stop_token& stop) { renew_until_stopped(stop); });
}

Lease::~Lease() {
  renewer_ = {};
  try {
    directory_.store().query(
        "UPDATE pgreshard.moves SET lease_epoch = NULL, lease_holder = NULL, lease_expires = NULL "
        "WHERE id = $1 AND lease_epoch = $2 RETURNING set_config('synchronous_commit', 'off', "
        "true)",
        token_.move.value, token_.epoch.value);
  } catch (const std::exception& error) {
    spdlog::debug("the lease could not be released, and will expire: {}", error.what());
  }
}

void Lease::publish(const MoveProgress& progress) {
  const std::scoped_lock lock(mutex_);
  progress_ = progress;
}

Admission Lease::try_reserve_connections(const ConnectionRequest& request) {
  const std::scoped_lock lock(directory_mutex_);
  Admission admission = try_reserve_for_move(directory_, token_.move, request);
  reserved_parallelism_ = admission.parallelism;
  return admission;
}

void Lease::run_in_session(const std::function<void(Directory&)>& work) {
  const std::scoped_lock lock(directory_mutex_);
  work(directory_);
}

bool Lease::try_acquire(bool has_priority) {
  const DirectoryPin pin(directory_);
  const pqxx::result taken = directory_.store().query(sql::take_lease, token_.move.value,
                                                      describe_this_process(), has_priority);
  if (!taken.empty()) {
    directory_.store().dedicate_connection();  // it now holds the advisory lock
    token_.epoch = {taken[0][0].as<std::int64_t>()};
    abort_count_ = taken[0][1].as<int>();
    is_migration_pending_ = taken[0][3].as<bool>();
  }
  return !taken.empty();
}

void Lease::renew_until_stopped(const std::stop_token& stop) {
  std::mutex timer_mutex;
  std::unique_lock lock(timer_mutex);
  std::condition_variable_any timer;
  while (!timer.wait_for(lock, stop, kRenewalInterval, [&] { return stop.stop_requested(); })) {
    try {
      renew();
    } catch (const OperationError& error) {
      spdlog::debug("could not renew the lease: {}", error.what());
    }
  }
}

void Lease::renew() {
  nlohmann::json progress;
  {
    const std::scoped_lock lock(mutex_);
    progress = progress_;
  }
  const std::scoped_lock directory_lock(directory_mutex_);
  const pqxx::result renewed = directory_.store().query(
      sql::renew_lease, token_.move.value, token_.epoch.value,
      progress.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  is_lost_ = renewed.empty();
  const int previous_abort_count = abort_count_;
  Epoch migration_epoch;
  if (!renewed.empty()) {
    is_release_requested_ = renewed[0][0].as<bool>();
    abort_count_ = renewed[0][1].as<int>();
    migration_epoch = {renewed[0][4].as<std::int64_t>()};
    is_migration_pending_ = migration_epoch != Epoch{};
  }
  if (is_lost_ || abort_count_ > previous_abort_count || migration_epoch > token_.epoch) {
    stop_source_.request_stop();
  }
}

}  // namespace pgreshard

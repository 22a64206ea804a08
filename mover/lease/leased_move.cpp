#include "mover/lease/leased_move.hpp"

#include <spdlog/spdlog.h>

#include <experimental/scope>
#include <utility>

#include "core/directory/rules/published_rules.hpp"
#include "core/postgres/connection/connection_pool.hpp"
#include "mover/lease/connection_demand.hpp"
#include "mover/replication/throttle.hpp"

namespace pgreshard {
namespace {

constexpr Duration kAdmissionPollInterval{50};

void close_idle_connections(const Config& config) {
  config.default_home().pool->close_idle_connections();
}

}  // namespace

StreamConfig make_stream_config(const Config& config, const Installation& installation,
                                const Endpoint& source, const Endpoint& destination,
                                FencingToken token) {
  // A chunk is copied under one snapshot, so it must be small if max_rate is low.
  const std::int64_t rate = config.throttle.max_rate.value_or(config.move.chunk_size);
  return {source,
          destination,
          token,
          format_stream_name(installation, token.move),
          static_cast<std::size_t>(config.move.parallelism),
          std::min(config.move.chunk_size, rate)};
}

StreamConfig LeasedMove::get_stream_config() {
  StreamConfig stream_config =
      make_stream_config(apply_throttle_overrides(config_, directory_, record_.id),
                         directory_.installation(), config_.shard(record_.source),
                         config_.shard(record_.destination), lease().get_fencing_token());
  if (record_.share != Share::nothing) {
    stream_config.publication = format_stream_name(directory_.installation(), record_.wave.value());
    stream_config.slot =
        record_.share == Share::slot ? stream_config.publication : stream_config.stream;
  }
  return stream_config;
}

StreamConfig LeasedMove::get_old_copy_stream_config() {
  StreamConfig reversed = get_stream_config();
  std::swap(reversed.source, reversed.destination);
  return reversed;
}

StreamConfig LeasedMove::get_prepared_stream_config() {
  return make_stream_config(config_, directory_.installation(), config_.shard(record_.destination),
                            config_.shard(record_.source),
                            {record_.prepared_reverse.value(), lease().get_fencing_token().epoch});
}

RunResult LeasedMove::reserve_connections() {
  if (config_.has_reserved_connections) {
    return RunResult::finished;
  }
  if (lease().get_reserved_parallelism() == 0 && wait_for_admission() == RunResult::yielded) {
    return RunResult::yielded;
  }
  config_.move.parallelism = lease().get_reserved_parallelism();
  config_.has_reserved_connections = true;
  return RunResult::finished;
}

RunResult LeasedMove::wait_for_admission() {
  context_.lease.run_in_session([&](Directory& session) {
    reserve_for_process(session, get_process_demand(config_, {record_.source}).fixed);
  });
  const ConnectionDemand demand = get_move_demand(config_, record_.source, record_.destination);
  const Deadline preempts_from = Clock::now() + context_.preemption_delay;
  return run_follow_loop(lease(), kAdmissionPollInterval, [&] {
    const Admission admission =
        context_.lease.try_reserve_connections(make_connection_request(config_, demand));
    progress().wait(admission.reason);
    if (admission.parallelism > 0) {
      return StepResult::finished;
    }
    close_idle_connections(config_);
    if (Clock::now() >= preempts_from) {
      preempt_idle_moves(directory_, admission.blocking_server, record_.id);
    }
    return StepResult::idle;
  });
}

void LeasedMove::reload() {
  record_ = load_move(directory_, record_.id);
}

void LeasedMove::enter(const Tenants& tenants, Stage stage) {
  if (!tenants.empty()) {
    enter_stage(directory_, lease().get_fencing_token(), tenants, stage);
    spdlog::info("move {}, {}: {}", record_.id.value, describe(tenants), get_stage_name(stage));
    reload();
  }
}

void LeasedMove::complete(const Tenants& tenants) {
  if (!tenants.empty()) {
    complete_stage(directory_, lease().get_fencing_token(), tenants);
    reload();
  }
}

void LeasedMove::set_goal(const Tenants& tenants, Stage goal) {
  if (!tenants.empty()) {
    pgreshard::set_goal(directory_, record_.id, tenants, goal);
    reload();
  }
}

void run_with_leased_move(const Config& config, Directory& directory, MoveId id,
                          Lease::AcquireMode mode,
                          const std::function<RunResult(LeasedMove&)>& work,
                          WaveMembership membership) {
  bool is_restart = false;
  const auto run_once = [&](const LeaseContext& context) {
    WaveMembership shared_source = std::exchange(membership, {});
    Config move_config = with_connection_pool(
        std::exchange(is_restart, true) ? load_published_config(config) : config);
    // The reservation ends with the lease.
    const std::experimental::scope_exit disconnect([&] { close_idle_connections(move_config); });
    LeasedMove move(move_config, directory, context, load_move(directory, id),
                    std::move(shared_source));
    return work(move);
  };
  run_with_lease(config, id, mode, run_once, std::move(membership.lease));
}

}  // namespace pgreshard

#include "operations/mirror/mirror_feed.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>

#include "copier/backfill/indexes.hpp"
#include "core/directory/routes/routes.hpp"
#include "core/directory/routes/splits.hpp"
#include "core/ownership/schema_reader.hpp"
#include "core/util/system/failpoint.hpp"
#include "core/util/system/interrupt.hpp"
#include "mover/lease/leased_move.hpp"
#include "mover/monitors/replica_identities.hpp"
#include "operations/mirror/mirror_setup.hpp"
#include "planner/preflight.hpp"

namespace pgreshard {
namespace {

// A sync point waits this long for another feed to release a tenant, which saves a comparison.
constexpr Duration kTransferTimeout{3000};
// A feed that has not released the tenant by then is evicted.
constexpr Duration kEvictionDelay{3000};
constexpr Duration kSourcesPollInterval{50};

constexpr const char* kClaimsDigest =
    "SELECT sum(hashtextextended(tenant, CASE WHEN state IN ('open', 'armed', 'closed') "
    "THEN route_epoch ELSE -1 END)) FROM pgreshard.guards";

// The mirror has home's rows without a tenant, so its feeds copy only the referenced rows of
// copy_referenced tables. It gets no replicated parent rows: those are written by a key that may
// not be unique there.
std::shared_ptr<const ShardingSchema> make_mirror_schema(ShardingSchema sharding_schema) {
  for (ClassifiedTable& table : sharding_schema.tables) {
    table.replicated_for.clear();
    std::erase_if(table.foreign_keys, [&](const ForeignKey& key) {
      const ClassifiedTable* target = sharding_schema.find(key.target);
      return target == nullptr || target->role != TableRole::copy_referenced;
    });
  }
  return std::make_shared<ShardingSchema>(std::move(sharding_schema));
}

// A shard records a split after the directory does, and removes it first. Meanwhile the buckets are
// where the base is. Those that are being merged may have come there after it.
void claim_buckets_with_base(Directory& directory, const Splits& splits, ShardOwnership& claims) {
  TenantEpochs merging;
  for (const Split& split : load_splits(directory, SplitState::merging)) {
    for (const Route& route : find_routes(directory, list_parts(split))) {
      merging[route.tenant] = route.epoch;
    }
  }
  for (const Split& split : splits) {
    const std::optional<Epoch> base = claims.find_epoch(split.tenant);
    for (const TenantId& part : list_parts(split)) {
      if (claims.claimed.contains(part) || claims.disowned.contains(part)) {
        continue;
      }
      if (base) {
        claims.claimed[part] = merging.contains(part) ? merging.at(part) : *base;
      } else {
        claims.disowned[part] = false;
      }
    }
  }
}

Tenants get_tenant_ids(const TenantEpochs& epochs) {
  Tenants tenants;
  for (const auto& [tenant, epoch] : epochs) {
    tenants.push_back(tenant);
  }
  return tenants;
}

}  // namespace

MirrorFeed::MirrorFeed(const FeedPlan& plan, Directory& directory, const Lease& lease,
                       Progress& progress)
    : Replicator(plan.config, plan.move, progress),
      plan_(plan),
      directory_(directory),
      lease_(lease),
      progress_(progress) {}

void MirrorFeed::open() {
  const Installation& installation = directory_.installation();
  const StreamConfig stream_config =
      make_stream_config(plan_.config, installation, plan_.config.shard(plan_.shard), plan_.mirror,
                         lease_.get_fencing_token());
  progress_.advance("starting");
  Session probe(plan_.mirror, stream_config.session_options());
  require_mirror(probe, plan_.mirror_id);
  auto sync_points = std::make_unique<SyncPointFactory>(stream_config);
  const Problems problems = check_source(plan_.config, plan_.shard);
  restore_replica_identities(plan_.config, problems, {plan_.shard});
  refuse_on_errors(problems);
  sharding_schema_ = make_mirror_schema(
      *read_sharding_schema(sync_points->source(), plan_.config, load_splits(directory_)));
  require_same_columns(probe, *sharding_schema_, plan_.shard);
  sources_.emplace(stream_config, installation.home, sharding_schema_->splits);
  const auto before_new_stream = [this] {
    if (!may_feed(directory_, lease_.get_fencing_token())) {
      throw RestartRequired("the feed was stopped or taken over");
    }
    sources_->clear_arrivals();
  };
  set_stream(std::make_unique<ReplicationStream>(
      stream_config, build_scope(), std::move(sync_points),
      ReplicationStream::Events{before_new_stream,
                                [&](const std::string& reason) { progress_.wait(reason); },
                                [this](ReplayOptions& options) { on_sync_point(options); }}));
  get_stream().open(true);
}

void MirrorFeed::synchronize() {
  if (const std::optional<Tenants> arrivals = sources_->arrivals()) {
    repair_arrivals(expand_to_parts(sharding_schema_->splits, *arrivals));
  }
  if (get_stream().needs_repair()) {
    last_sync_point_.reset();
    repair_pending_tables();
  }
  if (!get_stream().backfill().complete()) {
    copy_missing_chunks();
    run_disconnected(
        [&] { analyze_copied_tables(destination(), get_stream().scope(), get_stream().state()); });
  }
  get_stream().copy_all_referenced_rows();
  for (apply_next_sync_point(); !arriving_.empty(); apply_next_sync_point()) {
    sleep_interruptibly(kSourcesPollInterval);
  }
}

void MirrorFeed::apply_next_sync_point() {
  Duration lag = catch_up();
  if (acquire_and_repair_arrivals()) {
    lag = catch_up();
  }
  get_stream().get_sync_points().release_snapshot();
  progress_.advance("following");
  progress_.wait(arriving_.empty()
                     ? ""
                     : "another shard's feed must release  " + describe(get_tenant_ids(arriving_)));
  if (arriving_.empty() && Clock::now() >= next_record_) {
    record_caught_up(directory_, lease_.get_fencing_token(), lag);
    next_record_ = Clock::now() + std::chrono::seconds(1);
  }
}

void MirrorFeed::repair_everything() {
  get_stream().request_full_repair();
  sources_->clear_arrivals();
  last_sync_point_.reset();
  repair_pending_tables();
}

void MirrorFeed::apply_until(ReplayOptions options) {
  // Reports see whole transactions of the shard.
  options.atomic = true;
  do {
    leaving_.clear();
    const Epoch highest = sources_->highest_epoch();
    Replicator::apply_until(options);
    last_sync_point_ = {claims_, highest};
    if (!leaving_.empty()) {
      hit_failpoint("mirror-drained");
      sources_->release_complete(leaving_);
      update_scope();
    }
  } while (!leaving_.empty());
}

void MirrorFeed::on_sync_point(ReplayOptions& options) {
  if (!read_new_claims()) {
    return;
  }
  // Points of a repair are not atomic, and do not come through apply_until().
  const bool is_consistent = options.atomic && get_stream().backfill().complete();
  sources_->reload();
  process_departures(is_consistent);
  arriving_ = find_unfollowed_tenants();
  if (is_consistent && last_sync_point_) {
    take_over_arrivals();
    arriving_ = find_unfollowed_tenants();
  }
  update_scope();
  // What the snapshot shows of a tenant that has left may already be half cleaned up.
  options.fetch_stale_rows = options.fetch_stale_rows && leaving_.empty();
}

bool MirrorFeed::read_new_claims() {
  Session& snapshot = get_stream().get_sync_points().snapshot_session();
  const std::string digest = snapshot.prepared(kClaimsDigest).front().text(0);
  // The end of a merge changes no guard.
  if (load_splits(directory_) != sharding_schema_->splits) {
    throw RestartRequired("a tenant was split or merged");
  }
  if (claims_ && digest == claims_digest_) {
    return false;
  }
  ShardOwnership claims =
      read_shard_ownership(snapshot, {plan_.shard, directory_.installation().fleet});
  claim_buckets_with_base(directory_, sharding_schema_->splits, claims);
  claims_ = std::make_shared<ShardOwnership>(std::move(claims));
  claims_digest_ = digest;
  return true;
}

// The routes are read after the snapshot, so they count every cutover that it can show.
void MirrorFeed::process_departures(bool may_hand_over) {
  Tenants changed = list_known_tenants();
  std::erase_if(changed, [&](const TenantId& tenant) {
    return !sources_->is_mine(tenant) || claims_->find_epoch(tenant) == sources_->of(tenant).epoch;
  });
  TenantEpochs kept;
  TenantEpochs abandoned;
  for (const auto& [tenant, route] : find_successions(directory_, changed)) {
    const Epoch followed = sources_->of(tenant).epoch;
    const std::optional<Epoch> claim = claims_->find_epoch(tenant);
    const bool is_next_route = route.previous == followed;
    if (claim > followed && (route.epoch == followed || (is_next_route && claim == route.epoch))) {
      kept[tenant] = claim.value_or(followed);
    } else if (!claim && is_next_route && may_hand_over) {
      leaving_[tenant] = followed;
    } else {
      abandoned[tenant] = followed;
    }
  }
  sources_->keep(kept);
  sources_->abandon(abandoned);
}

// The last sync point must be from before the tenant came, and from after any earlier stay of it
// here. Then the stream from there on has exactly the writes that the other feed has not.
void MirrorFeed::take_over_arrivals() {
  TenantEpochs transfers;
  for (const auto& [tenant, route] : find_successions(directory_, get_tenant_ids(arriving_))) {
    const Epoch followed = sources_->of(tenant).epoch;
    if (route.epoch == arriving_.at(tenant) && route.previous == followed && last_sync_point_ &&
        followed <= last_sync_point_->highest_epoch &&
        !last_sync_point_->claims->find_epoch(tenant)) {
      transfers[tenant] = route.epoch;
    }
  }
  // Two feeds that each have a tenant for the other would both wait.
  const Deadline until = Clock::now() + kTransferTimeout;
  const auto is_held = [&](const auto& transfer) {
    return !sources_->of(transfer.first).shard.empty();
  };
  while (std::ranges::any_of(transfers, is_held) && Clock::now() < until) {
    sleep_interruptibly(kSourcesPollInterval);
    sources_->reload();
  }
  if (const Tenants taken = sources_->take_over(transfers); !taken.empty()) {
    get_stream().expect_stale_keys();
    spdlog::info("the mirror follows {} on {} from its first write there", describe(taken),
                 plan_.shard);
    hit_failpoint("mirror-taken-over");
  }
}

bool MirrorFeed::acquire_and_repair_arrivals() {
  if (arriving_.empty()) {
    eviction_ = kNoDeadline;
    return false;
  }
  eviction_ = std::min(eviction_, Clock::now() + kEvictionDelay);
  if (Clock::now() >= eviction_) {
    sources_->evict(arriving_);
  }
  const Tenants adopted = sources_->adopt(arriving_);
  arriving_ = find_unfollowed_tenants();
  if (adopted.empty()) {
    return false;
  }
  hit_failpoint("mirror-adopted");
  spdlog::info("comparing {} on {} with the mirror", describe(adopted), plan_.shard);
  update_scope();
  repair_arrivals(adopted);
  eviction_ = kNoDeadline;
  return true;
}

void MirrorFeed::repair_arrivals(Tenants tenants) {
  std::erase_if(tenants, [&](const TenantId& tenant) { return !sources_->is_mine(tenant); });
  last_sync_point_.reset();
  repair_rows(Scope(sharding_schema_, std::move(tenants)));
  sources_->clear_arrivals();
}

// Two shards can claim one tenant for a while. The higher epoch is right.
TenantEpochs MirrorFeed::find_unfollowed_tenants() const {
  TenantEpochs unfollowed;
  for (const TenantId& tenant : list_known_tenants()) {
    const MirrorSource source = sources_->of(tenant);
    const std::optional<Epoch> claim = claims_->find_epoch(tenant);
    if (claim && source.shard != plan_.shard &&
        (*claim > source.epoch || (*claim == source.epoch && source.shard.empty()))) {
      unfollowed[tenant] = *claim;
    }
  }
  return unfollowed;
}

Tenants MirrorFeed::list_known_tenants() const {
  std::set<TenantId> tenants;
  const auto add = [&](const auto& by_tenant) {
    for (const auto& each : by_tenant) {
      tenants.insert(each.first);
    }
  };
  add(sources_->all());
  add(claims_->claimed);
  add(claims_->disowned);
  return {tenants.begin(), tenants.end()};
}

void MirrorFeed::update_scope() {
  Scope scope = build_scope();
  // Replay decides when it opens which tables need a join to find their bucket.
  for (const Split& split : sharding_schema_->splits) {
    if (scope.has_part_of(split.tenant) && !get_stream().scope().has_part_of(split.tenant)) {
      throw RestartRequired("the mirror has a first part of " + describe(Tenants{split.tenant}) +
                            " to tell apart");
    }
  }
  get_stream().change_scope(std::move(scope));
}

// Home's scope names what it excludes, so that it has each new tenant from its first row on.
Scope MirrorFeed::build_scope() const {
  const bool is_home = plan_.shard == directory_.installation().home;
  Tenants listed;
  for (const auto& [tenant, source] : sources_->all()) {
    if ((source.shard == plan_.shard) != is_home) {
      listed.push_back(tenant);
    }
  }
  return is_home ? Scope::all_but(sharding_schema_, std::move(listed))
                 : Scope(sharding_schema_, std::move(listed));
}

}  // namespace pgreshard

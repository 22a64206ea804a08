#include "copier/replication_stream.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "copier/apply/stale_keys.hpp"
#include "copier/decode/lost_commits.hpp"
#include "copier/decode/stream.hpp"
#include "copier/fingerprints/schema_catch_up.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "core/postgres/replication/slot.hpp"
#include "core/util/system/failpoint.hpp"

namespace pgreshard {
namespace {

// A backlog of this size is replayed without a snapshot, because a long snapshot blocks vacuum.
constexpr std::uint64_t kLongBacklog = kGigabyte;

// The fingerprint of release 0.2.0 lacks the keys, by which the chunks are bounded.
bool has_outdated_chunks(const CopyState& state, const ShardingSchema& sharding_schema) {
  return std::ranges::any_of(
      sharding_schema.with_role(TableRole::tenant), [&](const ClassifiedTable* table) {
        const auto stored = state.tables.find(table->name.quoted());
        return stored != state.tables.end() &&
               stored->second.range_column != make_copied_table_state(*table).range_column;
      });
}

}  // namespace

ReplicationStream::ReplicationStream(StreamConfig stream_config, Scope scope,
                                     std::unique_ptr<SyncPointFactory> sync_points, Events events,
                                     SharedSource shared_source)
    : stream_config_(std::move(stream_config)),
      scope_(std::move(scope)),
      sync_points_(std::move(sync_points)),
      source_(stream_config_.make_reader_pool(stream_config_.source)),
      destination_(stream_config_.destination, stream_config_.parallelism,
                   stream_config_.session_options(kWriterSetup)),
      stale_key_writer_(stream_config_.destination, 1, stream_config_.session_options()),
      backfill_{stream_config_, scope_, state_, source_, destination_, shared_source.scan},
      events_(std::move(events)),
      subscriber_(shared_source.subscriber) {}

void ReplicationStream::open(bool reuse_existing_rows) {
  terminate_previous_lease_holders(sync_points_->source(), stream_config_);
  take_over(sync_points_->destination(), stream_config_);
  state_ = load_copy_state(sync_points_->destination(), stream_config_.token.move);
  if (const auto lost =
          find_lost_commits(stream_config_, sync_points_->source(), sync_points_->destination())) {
    throw PreconditionError(*lost);
  }
  const std::string timeline =
      build_store_timeline_sql(sync_points_->source(), stream_config_.token.move);

  const StreamFingerprint fingerprint = monitor_tables();
  if (const auto cause = find_resync_reason(fingerprint)) {
    if (state_.stream) {
      spdlog::warn("{}, so the copy will be compared and repaired [repair.required]", *cause);
    }
    replace_stream(reuse_existing_rows, timeline);
  } else {
    resume_stream(fingerprint, timeline);
  }
  replayer_.emplace(stream_config_, scope_, state_, *sync_points_, reference_monitor_, subscriber_);
}

void ReplicationStream::replace_stream(bool reuse_existing_rows,
                                       const std::string& timeline_statement) {
  const MoveId move = stream_config_.token.move;
  events_.before_new_stream();
  store(build_delete_stream_sql(move));
  state_ = load_copy_state(sync_points_->destination(), move);
  const Lsn start = start_stream();
  hit_failpoint("slot-created");
  state_.fingerprint = monitor_tables();
  backfill_.plan(reuse_existing_rows || !state_.tables.empty());
  const std::string repairs = build_full_repair_sql();
  state_.stream = {{start}, !repairs.empty()};
  store(build_create_stream_sql(move, start, *state_.fingerprint) + repairs + timeline_statement);
}

void ReplicationStream::resume_stream(const StreamFingerprint& fingerprint,
                                      const std::string& timeline_statement) {
  const MoveId move = stream_config_.token.move;
  std::string statements;
  if (state_.fingerprint) {
    statements =
        SchemaCatchUp{stream_config_, scope_,
                      state_,         *sync_points_,
                      backfill_,      std::bind_front(&ReplicationStream::add_stale_keys, this)}
            .run(fingerprint);
  } else {
    backfill_.plan(true);
    statements = build_store_fingerprint_sql(move, fingerprint) +
                 (needs_repair() ? build_full_repair_sql() : "");
  }
  store(statements + timeline_statement);
  if (!statements.empty()) {
    state_ = load_copy_state(sync_points_->destination(), move);
  }
}

std::string ReplicationStream::build_full_repair_sql() {
  std::string statements;
  for (const auto& [name, table] : state_.tables) {
    if (!table.copied.empty()) {
      state_.pending_repairs[name].clear();
      statements += build_request_repair_sql(stream_config_.token.move, name, {});
    }
  }
  return statements;
}

Lsn ReplicationStream::start_stream() {
  const auto create = [&] {
    return create_stream(sync_points_->source(), stream_config_.slot, scope_.sharding_schema(),
                         events_.waiting);
  };
  const auto catalog = [&] {
    std::ignore = monitor_tables();
    return sync_points_->source_fingerprint();
  };
  if (subscriber_ != nullptr) {
    const auto origin =
        subscriber_->origin([&] { return SharedSlot::Origin{create(), catalog()}; });
    if (origin && origin->catalog == catalog()) {
      return origin->start;
    }
  }
  if (stream_config_.publication != stream_config_.stream) {
    events_.leave_wave();
    subscriber_ = nullptr;
    stream_config_.slot = stream_config_.publication = stream_config_.stream;
  }
  return create();
}

void ReplicationStream::detach_from_shared_slot(bool force) {
  if (subscriber_ != nullptr && replayer_ && (force || subscriber_->is_detached())) {
    stream_config_.slot = events_.take_own_slot();
    subscriber_ = nullptr;
    replayer_->unsubscribe();
  }
}

std::optional<std::string> ReplicationStream::find_resync_reason(
    const StreamFingerprint& fingerprint) {
  if (!state_.stream) {
    return "there is no stream yet";
  }
  const std::optional<SlotState> slot = find_slot(sync_points_->source(), stream_config_.slot);
  if (!slot || !slot->usable) {
    return "the replication slot was dropped or invalidated";
  }
  if (slot->confirmed > state_.stream->position.get_first_missing_lsn()) {
    return "the replication slot is ahead of what the destination has stored";
  }
  if (!state_.fingerprint) {
    return state_.format1_fingerprint == sync_points_->read_format1_fingerprint() &&
                   !has_outdated_chunks(state_, scope_.sharding_schema())
               ? std::nullopt
               : std::optional(
                     "a table or the publication has changed since release 0.2.0 read the stream");
  }
  if (state_.fingerprint->source.publications != fingerprint.source.publications) {
    return "the publication was changed or dropped";
  }
  if (StreamFingerprint present = fingerprint;
      !compare_fingerprints(*state_.fingerprint, present).is_empty() &&
      !publishes_own_transactions(sync_points_->source(), stream_config_.publication)) {
    return "a table has changed, and the publication is from release 0.2.0";
  }
  return std::nullopt;
}

const SyncPoint& ReplicationStream::apply_until_sync_point(ReplayOptions options) {
  if (std::exchange(broken_, true)) {
    throw RestartRequired(
        fmt::format("stream {} did not reach its last sync point", stream_config_.stream));
  }
  try {
    // In a cutover's pause there is no time for this, so the attempt fails instead.
    if (options.deadline == kNoDeadline) {
      detach_from_shared_slot(false);
    }
    take_sync_point(options);
    if (!options.atomic && options.snapshot.empty() &&
        sync_point_->mark.value > replayer_->position().next.value + kLongBacklog) {
      sync_points_->release_snapshot();
      replayer_->apply_until(*sync_point_,
                             {.fetch_stale_rows = false, .progress = options.progress});
      take_sync_point(options);
    }
    const DeadlineGuard limit(sync_points_->snapshot_session(), options.deadline);
    replayer_->apply_until(*sync_point_, options);
  } catch (const ResyncRequired&) {
    sync_points_->unlock_tables();
    replayer_.reset();
    store(build_delete_stream_sql(stream_config_.token.move));
    throw;
  } catch (...) {
    sync_points_->unlock_tables();
    replayer_.reset();
    throw;
  }
  broken_ = false;
  return *sync_point_;
}

void ReplicationStream::resume_after_timeout() {
  sync_points_->reconnect(stream_config_);
  // Also waits for a commit that was in flight, so the position that is loaded next is final.
  take_over(sync_points_->destination(), stream_config_);
  state_ = load_copy_state(sync_points_->destination(), stream_config_.token.move);
  if (!state_.stream) {
    throw RestartRequired("another process has reset the stream");
  }
  if (subscriber_ != nullptr) {
    stream_config_.slot = events_.take_own_slot();
    subscriber_ = nullptr;
  }
  replayer_.emplace(stream_config_, scope_, state_, *sync_points_, reference_monitor_, subscriber_);
  broken_ = false;
}

void ReplicationStream::take_sync_point(ReplayOptions& options) {
  sync_point_ =
      sync_points_->take(options.deadline != kNoDeadline, options.deadline, options.snapshot);
  if (events_.on_sync_point) {
    events_.on_sync_point(options);
  }
}

void ReplicationStream::release(const Tenants& tenants) {
  scope_ = scope_.with_tenants(subtract(scope_.tenants(), tenants));
}

void ReplicationStream::change_scope(Scope scope) {
  if (replayer_ && scope.tenants() != scope_.tenants()) {
    replayer_->clear_key_filter();
  }
  scope_ = std::move(scope);
}

void ReplicationStream::disconnect() {
  if (replayer_) {
    replayer_->disconnect();
  }
}

void ReplicationStream::request_full_repair() {
  store(build_full_repair_sql());
  begin_repair();
}

void ReplicationStream::store_repair_progress(const std::vector<const ClassifiedTable*>& tables,
                                              const std::string& next_table,
                                              const std::vector<std::string>& bounds) {
  const MoveId move = stream_config_.token.move;
  std::string statements =
      next_table.empty() ? "" : build_request_repair_sql(move, next_table, bounds);
  for (const ClassifiedTable* table : tables) {
    const std::string name = table->name.quoted();
    if ((next_table.empty() || name < next_table) && state_.pending_repairs.erase(name) > 0) {
      statements += build_finish_repair_sql(move, name);
    }
  }
  Transaction(stale_key_writer_[0], build_begin_write_sql(stream_config_.token, "repair", {}))
      .commit(statements);
  hit_failpoint("repair-progress-stored");
}

void ReplicationStream::begin_repair() {
  state_.stream = {replayer_->position(), true};
  store(build_store_stream_sql(stream_config_.token.move, *state_.stream));
}

void ReplicationStream::add_stale_keys(const ClassifiedTable& table, const Keys& keys) {
  Transaction(stale_key_writer_[0], build_begin_write_sql(stream_config_.token, "repair", {}))
      .commit(build_store_stale_keys_sql(stream_config_.token.move, table, keys));
}

void ReplicationStream::finish_repair() {
  expect_stale_keys();
  apply_until_sync_point({});
  state_.stream = {replayer_->position(), !state_.pending_repairs.empty()};
  store(build_store_stream_sql(stream_config_.token.move, *state_.stream));
}

void ReplicationStream::copy_all_referenced_rows() {
  const ReferencedRows& referenced_rows = replayer_->referenced_rows();
  for (const ClassifiedTable* table : scope_.sharding_schema().with_role(TableRole::tenant)) {
    if (!referenced_rows.get_references_from(*table).empty()) {
      Transaction transaction(destination_[0], build_begin_write_sql(stream_config_.token,
                                                                     "backfill", scope_.tenants()));
      referenced_rows.copy_referenced_by(source_[0], destination_[0], *table,
                                         scope_.selects(*table, "t"));
      transaction.commit();
    }
  }
}

void ReplicationStream::store(const std::string& statements) {
  Transaction(sync_points_->destination(),
              build_begin_write_sql(stream_config_.token, "progress", {}))
      .commit(statements);
}

}  // namespace pgreshard

#include "mover/wave/wave_stream.hpp"

#include <spdlog/spdlog.h>

#include "copier/decode/stream.hpp"
#include "core/postgres/replication/slot.hpp"
#include "core/util/system/failpoint.hpp"
#include "core/util/system/interrupt.hpp"

namespace pgreshard {
namespace {

// Holds the advisory lock that serializes changes to a wave's slot and publications.
class LockedWaveStream {
 public:
  explicit LockedWaveStream(LeasedMove& leased_move)
      : leased_move_(leased_move),
        stream_config_(leased_move.get_stream_config()),
        wave_(leased_move.record().wave.value()),
        name_(format_stream_name(leased_move.directory().installation(), wave_)),
        source_(stream_config_.source, stream_config_.session_options()) {
    terminate_previous_lease_holders(source_, stream_config_);
    // The lock must not outlast a process that freezes.
    source_.run("SET idle_session_timeout = '10s'");
    source_.query("SELECT pg_advisory_lock(hashtextextended($1, 0))", {name_});
  }

  [[nodiscard]] bool has_other_readers() {
    return find_max_share(leased_move_.directory(), wave_, stream_config_.token.move) ==
           Share::slot;
  }

  void copy_slot_for_move() {
    // This also checks the lease, and a later holder ends our session.
    record_stream(leased_move_.directory(), stream_config_.token, true);
    copy_slot(source_, name_, stream_config_.stream);
    hit_failpoint("slot-copied");
  }

  void reduce_share(Share share) {
    record_share(leased_move_.directory(), stream_config_.token, share);
    leased_move_.reload();
    hit_failpoint("share-reduced");
  }

  void drop_unused_objects() {
    const Share needed = find_max_share(leased_move_.directory(), wave_);
    if (needed == Share::nothing) {
      drop_stream(source_, name_);
    } else if (needed == Share::publications) {
      drop_slot(source_, name_);
    }
  }

 private:
  LeasedMove& leased_move_;
  StreamConfig stream_config_;
  MoveId wave_;
  std::string name_;
  Session source_;
};

void drop_source_objects(const StreamConfig& stream_config) {
  Session source(stream_config.source, stream_config.session_options());
  drop_stream(source, stream_config.stream);
}

void delete_copy_state(const StreamConfig& stream_config) {
  Session(stream_config.destination, stream_config.session_options())
      .run(build_delete_copy_state_sql(stream_config.token.move));
}

void release_subscriber(LeasedMove& leased_move) {
  if (leased_move.get_shared_source().subscriber != nullptr) {
    leased_move.get_shared_source().subscriber->release();
  }
}

}  // namespace

std::string take_own_slot(LeasedMove& leased_move) {
  if (leased_move.record().share == Share::slot && !leased_move.record().has_stream) {
    leave_wave(leased_move);
  } else if (leased_move.record().share != Share::nothing) {
    LockedWaveStream stream(leased_move);
    if (leased_move.record().share == Share::slot && stream.has_other_readers()) {
      spdlog::info(
          "move {} continues on a slot of its own, copied from the shared slot [wave.detached]",
          leased_move.record().id.value);
      stream.copy_slot_for_move();
      stream.reduce_share(Share::publications);
    }
    release_subscriber(leased_move);
    stream.drop_unused_objects();
  }
  return leased_move.get_stream_config().slot;
}

void leave_wave(LeasedMove& leased_move) {
  if (leased_move.record().wave) {
    LockedWaveStream stream(leased_move);
    stream.reduce_share(Share::nothing);
    release_subscriber(leased_move);
    stream.drop_unused_objects();
  }
}

void drop_prepared_stream(LeasedMove& leased_move) {
  if (leased_move.record().prepared_reverse) {
    drop_source_objects(leased_move.get_prepared_stream_config());
    delete_copy_state(leased_move.get_prepared_stream_config());
    record_prepared_reverse(leased_move.directory(), leased_move.lease().get_fencing_token(),
                            false);
    leased_move.reload();
  }
}

void drop_move_slot(LeasedMove& leased_move) {
  leave_wave(leased_move);
  drop_source_objects(leased_move.get_stream_config());
}

void drop_move_stream(LeasedMove& leased_move) {
  if (!leased_move.record().has_stream) {
    return;
  }
  // The source comes first, so that a lost destination leaves no slot there.
  drop_move_slot(leased_move);
  drop_prepared_stream(leased_move);
  delete_copy_state(leased_move.get_stream_config());
  record_stream(leased_move.directory(), leased_move.lease().get_fencing_token(), false);
  leased_move.reload();
}

void drop_unused_stream(LeasedMove& leased_move) {
  if (leased_move.record().get_copying_tenants().empty()) {
    drop_move_stream(leased_move);
  }
}

void detach_from_wave(LeasedMove& leased_move) noexcept {
  if (leased_move.get_shared_source().scan == nullptr) {
    return;
  }
  try {
    leased_move.get_shared_source().scan->leave_scan();
    // After a process-wide stop, the wave can be resumed as a whole. Not after this move's own.
    const TaskScope ignore_stop_tokens(TaskContext{});
    if (!stop_requested()) {
      if (leased_move.record().get_copying_tenants() ==
          leased_move.record().get_tenants_in(Stage::planned)) {
        drop_move_stream(leased_move);
      } else {
        take_own_slot(leased_move);
      }
    }
  } catch (const std::exception& error) {
    spdlog::debug("{}; the wave's slot will wait for this move", error.what());
  }
  leased_move.release_shared_source();
}

}  // namespace pgreshard

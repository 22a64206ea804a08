#include "mover/shared/shared_row_stream.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <experimental/scope>
#include <list>
#include <ranges>
#include <utility>

#include "copier/decode/stream.hpp"
#include "copier/shared/action_log.hpp"
#include "copier/shared/shared_row_decoder.hpp"
#include "core/ownership/schema_reader.hpp"
#include "core/postgres/replication/slot.hpp"
#include "core/postgres/replication/walsender.hpp"
#include "core/util/hash.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/interrupt.hpp"
#include "mover/shared/shared_row_follower.hpp"
#include "mover/shared/shared_rows.hpp"
#include "mover/sql/shared_tables_fingerprint.hpp"

namespace pgreshard {
namespace {

constexpr Duration kOriginPollInterval{500};
constexpr Duration kMaxReaderSleep{200};
constexpr Duration kPruningInterval = std::chrono::minutes(1);
// A slot that is being created already retains WAL.
constexpr Duration kSlotCreationTimeout = std::chrono::minutes(1);

std::string format_shared_stream_prefix(const Installation& installation) {
  return fmt::format("pgreshard_{}_shared_", installation.fleet);
}

// The session that holds this lock runs the stream `name`.
bool try_lock_stream(Session& origin, const std::string& name) {
  return origin.query("SELECT pg_try_advisory_lock(hashtextextended($1, 0))", {name})
      .front()
      .boolean(0);
}

// Publishing a table with no replica identity would make the application's UPDATE and DELETE fail.
std::vector<const ClassifiedTable*> list_published_tables(const SharedRowSet& rows) {
  std::vector<const ClassifiedTable*> tables = rows.tables;
  std::erase_if(tables,
                [](const ClassifiedTable* table) { return table->role != TableRole::reference; });
  for (const ClassifiedTable* table : tables) {
    if (!std::ranges::all_of(table->leaves, [&](const Leaf& leaf) {
          return leaf.replica_identity == 'f' ||
                 (!table->key.empty() && std::ranges::is_permutation(leaf.identity, table->key));
        })) {
      throw PermanentError(
          "replica-identity",
          fmt::format("reference table {} has no replica identity", table->name.display()),
          "run `pgreshard install`");
    }
  }
  return tables;
}

class SharedRowStream {
 public:
  SharedRowStream(const Config& config, const Installation& installation,
                  const SharedRowStreamConfig& stream)
      : config_(config),
        stream_(stream),
        is_for_mirror_(std::ranges::any_of(stream.targets, &SharedRowTarget::is_mirror)),
        has_all_shards_(stream.targets.size() + 1 >= installation.shards.size() && !is_for_mirror_),
        name_(fmt::format("{}{:x}", format_shared_stream_prefix(installation),
                          compute_crc64(fmt::format("{} {}", is_for_mirror_,
                                                    stream.base.value_or(TenantId{}).text)))),
        origin_(config.shard(stream.origin)) {}

  void run() {
    Session& control = origin_.control.session[0];
    if (!try_lock_stream(control, name_)) {
      return;
    }
    control.run("SET idle_session_timeout = '10s'; SET plan_cache_mode = force_generic_plan");
    control_pid_ = control.get_backend_pid();
    const std::experimental::scope_exit drop_publications([&] { drop_own_publications(); });
    while (publish_tables(get_control())) {
      open_slot(get_control());
      spdlog::info("streaming the {} from {}", describe(*rows_), stream_.origin);
      follow_until_changed();
    }
  }

 private:
  struct OriginSample {
    Lsn flushed;
    Deadline taken_at;
    std::int64_t oldest_transaction = 0;
    std::int64_t next_transaction = 0;
  };

  Session& get_control() {
    Session& control = origin_.control.session[0];
    if (control.get_backend_pid() != control_pid_) {
      throw RestartRequired("the connection that held the stream's lock was lost");
    }
    return control;
  }

  // Returns false if the set is empty, or has another origin.
  bool publish_tables(Session& control) {
    // The fingerprint needs the tables' names, and must be older than the schema that it guards.
    if (rows_ = read_rows(control); rows_->tables.empty() || !serves_origin(control, *rows_)) {
      return false;
    }
    tables_fingerprint_ = poll_origin(control).front().text(0);
    rows_ = read_rows(control);
    create_publications(control, name_, list_published_tables(*rows_));
    publication_fingerprint_ = poll_origin(control).front().text(1);
    return true;
  }

  // A new slot waits for every open transaction of the server, so after a schema change the stream
  // continues on a copy. That takes a new connection, which describes the tables again.
  void open_slot(Session& control) {
    const std::string previous = std::exchange(slot_, slot_ == name_ ? name_ + "_2" : name_);
    auto walsender =
        std::make_unique<Walsender>(origin_.endpoint, SessionOptions{"pgreshard shared rows"});
    drop_slot(control, slot_);
    if (walsender_) {
      walsender->copy_temporary_slot(previous, slot_);
    } else {
      drop_slot(control, name_ + "_2");
      control.run("SET idle_session_timeout = '2min'");
      walsender->create_temporary_slot(slot_, Clock::now() + kSlotCreationTimeout);
      wait_until_past_is_visible(control);
      control.run("SET idle_session_timeout = '10s'");
    }
    walsender->start_streaming(slot_, name_, {});
    walsender_ = std::move(walsender);
  }

  SharedRowSet read_rows(Session& control) const {
    const auto sharding_schema = read_sharding_schema(control, config_);
    if (stream_.base) {
      return make_parent_row_set(sharding_schema, *stream_.base);
    }
    return is_for_mirror_ ? make_mirrored_row_set(sharding_schema)
                          : make_reference_row_set(sharding_schema);
  }

  Rows poll_origin(Session& control) const {
    std::vector<std::string> names;
    for (const ClassifiedTable* table : rows_->tables) {
      names.push_back(table->name.quoted());
    }
    Rows found = control.prepared(std::string(sql::shared_tables_fingerprint),
                                  {format_array(names), name_, slot_});
    if (found.front().integer(2) > 0) {
      throw PermanentError("shared-rows.not-installed",
                           fmt::format("{} table(s) on {} lack the triggers for shared rows",
                                       found.front().integer(2), control.name()),
                           "run `pgreshard install`");
    }
    return found;
  }

  void follow_until_changed() {
    followers_.clear();
    for (const SharedRowTarget& target : stream_.targets) {
      followers_.emplace_back(config_, *rows_, origin_, target);
    }
    const std::stop_source stop;
    std::list<std::future<void>> threads;
    const std::experimental::scope_exit stop_threads([&] { stop.request_stop(); });
    {
      const TaskScope scope(stop.get_token());
      for (SharedRowFollower& follower : followers_) {
        threads.push_back(start_task([&follower] { follower.run(); }));
      }
      threads.push_back(start_task([&] { read_transactions(*walsender_); }));
    }
    while (threads.back().wait_for(kOriginPollInterval) != std::future_status::ready) {
      if (has_origin_changed()) {
        return;
      }
      walsender_->postpone_probe();
    }
    threads.back().get();
    throw Interrupted();
  }

  void read_transactions(Walsender& walsender) {
    SharedRowDecoder decoder(*rows_);
    Deadline last_change;
    const Uninterruptible keep_slot;  // an interrupted read would close the connection
    for (Deadline next_confirmation; !stop_requested();) {
      // The walsender reports a position without a message, so it is read soon after each change.
      const Deadline now = Clock::now();
      const auto message = walsender.read_message(
          now + std::clamp<Clock::duration>(now - last_change, Duration(2), kMaxReaderSleep));
      auto transaction = message ? decoder.decode(*message) : std::nullopt;
      const Lsn position = std::max(decoder.get_position(), walsender.get_sent_position());
      if (transaction) {
        last_change = Clock::now();
        const auto shared = std::make_shared<const SharedRowTransaction>(std::move(*transaction));
        std::ranges::for_each(followers_,
                              [&](auto& follower) { follower.get_queue().push(shared, position); });
      } else if (position != read_position_.load()) {
        std::ranges::for_each(followers_,
                              [&](auto& follower) { follower.get_queue().advance(position); });
      }
      read_position_ = position;
      if (now >= next_confirmation) {
        next_confirmation = now + kOriginPollInterval;
        walsender.confirm(std::min(position, visible_position_.load()));
      }
    }
  }

  // Throws RestartRequired if the stream must give up its slot.
  bool has_origin_changed() {
    const std::scoped_lock lock(origin_.control.mutex);
    Session& control = get_control();
    const Rows found = poll_origin(control);
    const Row row = found.front();
    if (row.integer(4) > config_.move.max_retained_wal) {
      throw RestartRequired(
          fmt::format("slot {} retains {} of WAL, more than move.max_retained_wal; dropping it "
                      "[slot.wal-limit]",
                      slot_, format_bytes(row.integer(4))));
    }
    const OriginSample sample{Lsn::parse(row.view(3)), Clock::now(), row.integer(5),
                              row.integer(6)};
    record_sample(sample);
    prune_actions(control, sample);
    return row.view(0) != tables_fingerprint_ || row.view(1) != publication_fingerprint_ ||
           !serves_origin(control, *rows_);
  }

  void record_sample(const OriginSample& sample) {
    std::erase_if(unread_samples_,
                  [&](const OriginSample& each) { return each.flushed <= read_position_.load(); });
    unread_samples_.push_back(sample);
    origin_.decoding_lag =
        std::chrono::ceil<Duration>(sample.taken_at - unread_samples_.front().taken_at);
    // A copy of the slot must deliver every commit that a comparison might not see yet.
    if (sample.oldest_transaction >= unconfirmed_sample_.next_transaction) {
      visible_position_ = std::exchange(unconfirmed_sample_, sample).flushed;
    }
  }

  // Every shard has the actions of the transactions that had ended before a position that it
  // passed.
  void prune_actions(Session& control, const OriginSample& sample) {
    if (!has_all_shards_ || sample.taken_at < pruning_sample_.taken_at + kPruningInterval) {
      return;
    }
    if (std::ranges::all_of(followers_, [&](const SharedRowFollower& follower) {
          return follower.get_position() >= pruning_sample_.flushed;
        })) {
      prune_origin_actions(control, *rows_, get_action_retention(config_),
                           std::to_string(pruning_sample_.oldest_transaction));
    }
    pruning_sample_ = sample;
  }

  void drop_own_publications() noexcept {
    try {
      const Uninterruptible finish;
      walsender_.reset();
      Session& control = origin_.control.session[0];
      const DeadlineGuard timeout(control, Clock::now() + std::chrono::seconds(5));
      if (try_lock_stream(control, name_)) {
        drop_stream(control, name_);
      }
    } catch (const std::exception& error) {
      spdlog::debug("cannot drop publication {}: {}", name_, error.what());
    }
  }

  const Config& config_;
  const SharedRowStreamConfig& stream_;
  bool is_for_mirror_;
  bool has_all_shards_;
  std::string name_;  // of the lock and the publications
  std::string slot_;
  std::unique_ptr<Walsender> walsender_;
  SharedOrigin origin_;
  int control_pid_ = 0;
  std::optional<SharedRowSet> rows_;
  std::string tables_fingerprint_;
  std::string publication_fingerprint_;
  std::list<SharedRowFollower> followers_;
  std::atomic<Lsn> read_position_;
  std::atomic<Lsn> visible_position_;  // every commit before it is visible
  OriginSample unconfirmed_sample_;
  std::deque<OriginSample> unread_samples_;
  OriginSample pruning_sample_;
};

}  // namespace

void run_shared_row_stream(const Config& config, const Installation& installation,
                           const SharedRowStreamConfig& stream) {
  SharedRowStream(config, installation, stream).run();
}

void drop_shared_row_publications(Session& shard, const Installation& installation, bool drop_all) {
  for (const Row row :
       shard.query("SELECT pubname FROM pg_publication WHERE pubname ~ $1",
                   {fmt::format("^{}[0-9a-f]+$", format_shared_stream_prefix(installation))})) {
    if (drop_all || try_lock_stream(shard, row.text(0))) {
      drop_stream(shard, row.text(0));
      shard.query("SELECT pg_advisory_unlock(hashtextextended($1, 0))", {row.text(0)});
    }
  }
}

}  // namespace pgreshard

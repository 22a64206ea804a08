#include "copier/decode/sync_point.hpp"

#include <fmt/format.h>

#include <tuple>

#include "copier/sql/format1_fingerprint.hpp"
#include "copier/sql/shape_fingerprint.hpp"
#include "copier/sql/storage_fingerprint.hpp"
#include "core/model/key_set.hpp"
#include "core/postgres/replication/slot.hpp"
#include "core/postgres/sql/catalog_version.hpp"
#include "core/util/hash.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

// A publication that PublicationMonitor has suspended gives a new version each time.
void prepare_fingerprint(Session& session) {
  const std::string version = fmt::format(
      "concat(({}), (SELECT random() FROM pg_publication WHERE pubname = $2[1] AND NOT pubupdate))",
      sql::catalog_version);
  session.run(fmt::format(
      "SET plan_cache_mode = force_generic_plan;"
      "PREPARE catalog_version (text[], text[]) AS SELECT {0}, pg_current_wal_flush_lsn();"
      "PREPARE fingerprint (text[], text[]) AS SELECT {0}, ({1}), ({2})",
      version, sql::shape_fingerprint, sql::storage_fingerprint));
}

std::string describe_ownership(const ShardingSchema& sharding_schema,
                               const ClassifiedTable& table) {
  std::string text = fmt::format("{} {};", table.name.quoted(), table.tenant_column);
  for (const OwnerPath& path : table.paths) {
    text += fmt::format("{} {} {} {};", sharding_schema.tables[path.parent].name.quoted(),
                        format_column_list(path.columns), format_column_list(path.parent_columns),
                        path.condition);
  }
  return text;
}

}  // namespace

SyncPointFactory::SyncPointFactory(const StreamConfig& stream_config)
    : source_(stream_config.source, stream_config.session_options()),
      destination_(stream_config.destination, stream_config.session_options()),
      snapshot_holder_(stream_config.source, stream_config.session_options(kReaderSetup)) {
  prepare_fingerprint(source_);
  prepare_fingerprint(destination_);
  std::tie(on_source_, on_destination_) = read_catalog_states();
}

void SyncPointFactory::reconnect(const StreamConfig& stream_config) {
  if (!source_.is_open()) {
    prepare_fingerprint(source_ = Session(stream_config.source, stream_config.session_options()));
  }
  if (!destination_.is_open()) {
    prepare_fingerprint(destination_ =
                            Session(stream_config.destination, stream_config.session_options()));
  }
  if (!snapshot_holder_.is_open()) {
    snapshot_holder_ = Session(stream_config.source, stream_config.session_options(kReaderSetup));
  }
}

StreamFingerprint SyncPointFactory::monitor_tables(const ShardingSchema& sharding_schema,
                                                   const std::string& publication) {
  std::vector<std::string> names;
  std::vector<std::string> relations;
  StreamFingerprint fingerprint;
  ownership_.clear();
  for (const ClassifiedTable* table : sharding_schema.with_role(TableRole::tenant)) {
    names.push_back(table->name.quoted());
    relations.push_back(table->relation());
    const std::string ownership = describe_ownership(sharding_schema, *table);
    // The chunks, the stale keys and the bounds of a repair are all stored as values of the key.
    fingerprint.ownership[names.back()] =
        compute_crc64(ownership + format_column_list(get_identity_columns(*table)));
    ownership_ += ownership;
  }
  watched_tables_ = format_array(names);
  publications_ = format_array({publication, format_roots_publication_name(publication)});
  lock_statement_ =
      fmt::format("BEGIN; LOCK TABLE {} IN ACCESS SHARE MODE;", join_with_commas(relations));
  const auto [source, destination] = read_catalog_states();
  require_same_shapes(source, destination);
  on_source_ = source;
  on_destination_ = destination;
  fingerprint.source = decode_shard_fingerprint(source.storage);
  fingerprint.destination = decode_shard_fingerprint(destination.storage);
  return fingerprint;
}

std::string SyncPointFactory::read_format1_fingerprint() {
  const auto read_storage = [&](Session& shard) {
    return shard.query(std::string(sql::format1_fingerprint), {watched_tables_, publications_})
        .front()
        .text(0);
  };
  return fmt::format("{} {} {}", read_storage(source_), read_storage(destination_),
                     source_.query("SELECT hashtextextended($1, 0)", {ownership_}).front().view(0));
}

SyncPoint SyncPointFactory::take(bool lock_tables, Deadline deadline, const std::string& snapshot) {
  const DeadlineGuard on_source(source_, deadline);
  const DeadlineGuard on_destination(destination_, deadline);
  const DeadlineGuard on_holder(snapshot_holder_, deadline);
  const Rows rows = snapshot_holder_.run(fmt::format(
      "{}{}; "
      "SELECT pg_export_snapshot(), pg_current_snapshot(), pg_current_wal_insert_lsn()",
      snapshot_holder_.in_transaction() ? "ROLLBACK; " : "", build_begin_snapshot_sql(snapshot)));
  const Lsn flushed = compare_catalogs(kEmitMarker, lock_tables ? lock_statement_ : "");
  const Row row = rows.front();
  return {row.text(0), Visibility(row.view(1)), Lsn::parse(row.view(2)), flushed};
}

void SyncPointFactory::require_unchanged() {
  unlock_tables();
  compare_catalogs("", "");
}

void SyncPointFactory::unlock_tables() noexcept {
  source_.rollback();
  destination_.rollback();
}

std::pair<SyncPointFactory::CatalogState, SyncPointFactory::CatalogState>
SyncPointFactory::read_catalog_states() {
  const std::string query = fmt::format(
      "EXECUTE fingerprint({}, {})", quote_literal(watched_tables_), quote_literal(publications_));
  const auto parse_state = [](const Rows& rows) {
    return CatalogState{rows.front().text(0), rows.front().text(1), rows.front().text(2)};
  };
  destination_.send(query);
  CatalogState source = parse_state(source_.run(query));
  return {std::move(source), parse_state(destination_.receive())};
}

Lsn SyncPointFactory::compare_catalogs(const std::string& on_source, const std::string& on_both) {
  const std::string query =
      fmt::format("{}EXECUTE catalog_version(NULL, {})", on_both, quote_literal(publications_));
  destination_.send(query);
  const Rows here = source_.run(on_source + query);
  const Rows there = destination_.receive();
  if (here.front().view(0) != on_source_.version ||
      there.front().view(0) != on_destination_.version) {
    const auto [source, destination] = read_catalog_states();
    require_same_shapes(source, destination);
    if (source.storage != on_source_.storage || destination.storage != on_destination_.storage) {
      throw RestartRequired(
          "a table was truncated or rewritten, or its partitions, types, fence or publication "
          "changed");
    }
    on_source_.version = source.version;
    on_destination_.version = destination.version;
  }
  return Lsn::parse(here.front().view(1));
}

void SyncPointFactory::require_same_shapes(const CatalogState& source,
                                           const CatalogState& destination) const {
  if (source.shape != on_source_.shape || destination.shape != on_destination_.shape) {
    throw RestartRequired("the schema has changed");
  }
}

}  // namespace pgreshard

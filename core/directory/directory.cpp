#include "core/directory/directory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/directory/sql/format1_fleet.hpp"
#include "core/directory/sql/format1_history.hpp"
#include "core/directory/sql/format1_mirror.hpp"
#include "core/directory/sql/format1_moves.hpp"
#include "core/directory/sql/format1_routes.hpp"
#include "core/directory/sql/format1_seals.hpp"
#include "core/directory/sql/format1_splits.hpp"
#include "core/directory/sql/format1_verifications.hpp"
#include "core/directory/sql/format1_work.hpp"
#include "core/directory/sql/format2_waves.hpp"
#include "core/directory/sql/format3_deleted_tenants.hpp"
#include "core/directory/sql/format3_prepared_streams.hpp"
#include "core/directory/sql/format3_quarantine.hpp"
#include "core/directory/sql/format3_rules.hpp"
#include "core/directory/sql/format3_schema_migration.hpp"
#include "core/directory/store.hpp"
#include "core/postgres/connection/replica_role.hpp"
#include "core/postgres/errors.hpp"
#include "core/postgres/schema_privileges.hpp"
#include "core/util/errors.hpp"

namespace pgreshard {
namespace {

// A released entry never changes.
const Migrations kMigrations{
    {
        sql::format1_fleet,
        sql::format1_moves,
        sql::format1_routes,
        sql::format1_splits,
        sql::format1_seals,
        sql::format1_verifications,
        sql::format1_work,
        sql::format1_history,
        sql::format1_mirror,
    },
    {sql::format2_waves},
    {
        sql::format3_deleted_tenants,
        sql::format3_prepared_streams,
        sql::format3_quarantine,
        sql::format3_rules,
        sql::format3_schema_migration,
    },
};

bool has_table(Store& store, const std::string& table) {
  return store.query("SELECT to_regclass($1) IS NOT NULL", table)[0][0].as<bool>();
}

void require_same_home(const Config& config, const std::string& recorded) {
  if (config.default_home().name != recorded) {
    throw UsageError(fmt::format(
        "{0} makes \"{1}\" the home shard, but install recorded \"{2}\"; put `home: {2}` in {0}",
        config.path, config.default_home().name, recorded));
  }
}

}  // namespace

const Installation::Shard* Installation::find(std::string_view name) const {
  const auto found =
      std::ranges::find_if(shards, [&](const Shard& shard) { return shard.name == name; });
  return found == shards.end() ? nullptr : &*found;
}

void Installation::require(const std::string& name) const {
  if (find(name) == nullptr) {
    throw PreconditionError(
        Problem{"installed.unknown-shard", name, "is not installed", "run `pgreshard install`"});
  }
}

const Migrations& get_released_migrations() {
  return kMigrations;
}

Directory::Directory(const Config& config, const Migrations& migrations)
    : config_(config),
      migrations_(migrations),
      store_(std::make_unique<Store>(config.directory.value_or(config.default_home()),
                                     config.store_pool)) {}

Directory::~Directory() = default;

int Directory::read_stored_format() {
  if (!has_table(*store_, "pgreshard.fleet")) {
    // If this shard records another home, the configuration names the wrong directory.
    if (has_table(*store_, "pgreshard.this_shard")) {
      for (const auto& row : store_->query("SELECT home FROM pgreshard.this_shard")) {
        require_same_home(config_, row[0].c_str());
      }
    }
    return 0;
  }
  const int format = store_->query("SELECT format FROM pgreshard.fleet")[0][0].as<int>();
  if (format > current_format()) {
    throw PreconditionError(
        Problem{"format.newer", "the directory",
                fmt::format("has format {}, and this release reads formats up to {}", format,
                            current_format()),
                "use the newer pgreshard that wrote it"});
  }
  return format;
}

std::optional<Installation> Directory::find_installation() {
  pqxx::result rows;
  try {
    rows = store_->query(
        "SELECT id, home, stride, name, sequence_offset FROM pgreshard.fleet, pgreshard.shards "
        "WHERE format = $1 ORDER BY sequence_offset",
        current_format());
  } catch (const SqlError& error) {
    if (!error.is(sqlstate::kUndefinedTable)) {
      throw;
    }
  }
  if (rows.empty()) {
    if (const int format = read_stored_format(); format > 0 && format < current_format()) {
      throw PreconditionError(Problem{"format.older", "the directory",
                                      fmt::format("has the older format {}", format),
                                      "run `pgreshard install` to migrate it"});
    }
    return std::nullopt;
  }
  Installation found{rows[0][0].c_str(), rows[0][1].c_str(), rows[0][2].as<int>(), {}};
  require_same_home(config_, found.home);
  for (const auto& row : rows) {
    found.shards.push_back({row[3].c_str(), row[4].as<int>()});
  }
  return found;
}

const Installation& Directory::installation() {
  if (!installation_) {
    installation_ = find_installation();
  }
  if (!installation_) {
    throw PreconditionError(Problem{"installed.no-directory", store_->endpoint().name,
                                    "has no pgreshard directory", "run `pgreshard install`"});
  }
  return *installation_;
}

bool Directory::has_older_format() {
  const int format = read_stored_format();
  return format > 0 && format < current_format();
}

const Installation& Directory::install() {
  store_->transact([&] {
    store_->query("SELECT pg_advisory_xact_lock(hashtextextended('pgreshard directory', 0))");
    const int format = read_stored_format();
    store_->use_application_search_path();
    store_->run(kSetLocalReplicaRole);
    for (auto step = migrations_.begin() + format; step != migrations_.end(); ++step) {
      for (const std::string_view script : *step) {
        store_->run(script);
      }
    }
    if (format == 0) {
      store_->run(build_privileges_statement());
    }
    store_->query(
        "INSERT INTO pgreshard.fleet (format, home, stride) VALUES ($1, $2, $3) "
        "ON CONFLICT (only_row) DO UPDATE SET format = $1",
        current_format(), config_.default_home().name, config_.sequences.stride);
    const auto record = [&](const ShardConfig& shard) {
      store_->query(
          "INSERT INTO pgreshard.shards (name, sequence_offset) "
          "SELECT $1, coalesce(max(sequence_offset) + 1, 0) FROM pgreshard.shards "
          "ON CONFLICT (name) DO NOTHING",
          shard.name);
    };
    record(config_.default_home());
    std::for_each(config_.shards.begin(), config_.shards.end(), record);
    installation_ = find_installation();
    if (std::cmp_greater(installation().shards.size(), installation().stride)) {
      throw PreconditionError(
          Problem{"sequences.too-many-shards", config_.path,
                  fmt::format("the sequences are spaced for at most {} shards, counting "
                              "retired ones",
                              installation().stride),
                  "use fewer shards, or raise sequences.stride before the first install"});
    }
  });
  return installation();
}

Epoch Directory::allocate_epoch() {
  return {store_->query("SELECT pgreshard.fresh_epoch()")[0][0].as<std::int64_t>()};
}

DirectoryPin::DirectoryPin(Directory& directory) : store_(directory.store()) {
  store_.pin_connection();
}

DirectoryPin::~DirectoryPin() {
  store_.unpin_connection();
}

}  // namespace pgreshard

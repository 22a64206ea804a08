#include "operations/install/install_format.hpp"

#include <fmt/format.h>

#include <array>

#include "copier/sql/shard1_copies.hpp"
#include "copier/sql/shard2_copy_repairs.hpp"
#include "copier/sql/shard2_own_transactions.hpp"
#include "copier/sql/shard2_shared_row_copies.hpp"
#include "copier/sql/shard2_write_scopes.hpp"
#include "core/postgres/lock_timeout.hpp"
#include "core/postgres/schema_privileges.hpp"
#include "cutover/fence/guards.hpp"
#include "cutover/fence/joined_fence.hpp"
#include "cutover/sql/shard1_fence.hpp"
#include "cutover/sql/shard1_guards.hpp"
#include "cutover/sql/shard1_sequences.hpp"
#include "cutover/sql/shard1_splits.hpp"
#include "cutover/sql/shard2_fence_sets.hpp"
#include "cutover/sql/shard2_migrations.hpp"
#include "cutover/sql/shard2_opened_guards.hpp"
#include "cutover/sql/shard2_owner_changes.hpp"
#include "cutover/sql/shard2_pins.hpp"
#include "cutover/sql/shard2_sequence_copies.hpp"
#include "cutover/sql/shard2_sequences.hpp"
#include "cutover/sql/shard2_shared_rows.hpp"
#include "cutover/sql/shard2_shared_rows_fence.hpp"
#include "cutover/sql/shard2_split_ownership.hpp"
#include "operations/sql/shard2_reference_merge.hpp"
#include "planner/shard_format.hpp"
#include "verifier/sql/shard1_seal_marks.hpp"

namespace pgreshard {
namespace {

// Entry N holds the scripts that turn format N into format N + 1. A released entry never changes.
const std::array<std::vector<std::string_view>, kShardFormat> kShardMigrations{{
    {
        sql::shard1_guards,
        sql::shard1_fence,
        sql::shard1_splits,
        sql::shard1_sequences,
        sql::shard1_copies,
        sql::shard1_seal_marks,
    },
    {
        // The fence.
        sql::shard2_owner_changes,
        sql::shard2_shared_rows_fence,
        sql::shard2_split_ownership,
        sql::shard2_pins,
        sql::shard2_fence_sets,
        sql::shard2_migrations,
        sql::shard2_reference_merge,

        sql::shard2_sequences,
        sql::shard2_sequence_copies,

        // Copies and seals.
        sql::shard2_write_scopes,
        sql::shard2_own_transactions,
        sql::shard2_opened_guards,
        sql::shard2_copy_repairs,

        // Shared rows.
        sql::shard2_shared_row_copies,
        sql::shard2_shared_rows,
    },
}};

}  // namespace

bool ShardRecord::is_current(const std::string& expected_tenant_type) const {
  return format == kShardFormat && tenant_type == expected_tenant_type;
}

ShardRecord read_shard_record(Session& shard, const std::optional<Installation>& installation) {
  if (shard.run("SELECT to_regclass('pgreshard.this_shard')").front().is_null(0)) {
    return {};
  }
  const auto refuse = [&](const char* check, const std::string& cause, const std::string& remedy) {
    throw PreconditionError(Problem{check, "shard " + shard.name(), cause, remedy});
  };
  const auto format = shard.run("SELECT format FROM pgreshard.this_shard").front().integer(0);
  if (format > kShardFormat) {
    throw PreconditionError(make_newer_format_problem(shard.name(), format));
  }
  const Rows rows = shard.run("SELECT name, fleet, tenant_type, seeded FROM pgreshard.this_shard");
  const Row row = rows.front();
  if (!installation || row.view(1) != installation->fleet) {
    refuse("identity.other-fleet", "belongs to another fleet than this directory",
           "correct its url or the directory's; to reuse the database, run `pgreshard uninstall` "
           "with its old configuration");
  }
  if (row.view(0) != shard.name()) {
    refuse("identity.other-name", fmt::format("was installed as shard {}", row.view(0)),
           "correct its url or its name; a new shard needs an empty database, not a clone");
  }
  return {static_cast<int>(format), row.text(2), row.boolean(3)};
}

void install_shard_schema(Session& shard, const Installation& installation,
                          const std::string& tenant_type) {
  // A migration's ALTER TABLE can wait behind pg_dump, and the fence would wait behind it.
  run_with_lock_timeout(shard, "create or migrate schema pgreshard", [&] {
    const int format = read_shard_record(shard, installation).format;
    for (const auto* step = kShardMigrations.begin() + format; step != kShardMigrations.end();
         ++step) {
      for (const std::string_view script : *step) {
        shard.run(std::string(script));
      }
    }
    shard.query(
        "INSERT INTO pgreshard.this_shard (format, name, home, fleet, tenant_type) "
        "VALUES ($1, $2, $3, $4, $5) "
        "ON CONFLICT (only_row) DO UPDATE SET format = $1, tenant_type = $5",
        {std::to_string(kShardFormat), shard.name(), installation.home, installation.fleet,
         tenant_type});
    install_search_path_objects(shard);
    rebuild_fence(shard);
    shard.run(build_privileges_statement());
  });
}

}  // namespace pgreshard

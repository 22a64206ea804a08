#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/config/config.hpp"
#include "core/model/action.hpp"
#include "core/util/errors.hpp"

// `pgreshard migrate`. Each step can be killed and repeated:
//
//   1. Suspend the moves and the mirror's feeds, check the seals, and record each shard's tables.
//   2. Run the command on home, on the other shards, and on the mirror (target_runner.hpp). Fence
//      what it creates on each shard (unfenced_tables.hpp).
//   3. Add the new tables' rules, fences and spacing, and compare the schemas.
//   4. Synchronize the shared rows (migrated_shared_rows.hpp), request the repair of the copies
//      that the command wrote, and reseal the old ones (migrated_copies.hpp).
//   5. Resume the moves.
//
// If step 2 fails after a change on some shard, the moves stay suspended.
namespace pgreshard {

struct MigrateRequest {
  CommandLine command;
  int job_count = 1;  // shards after home on which it runs at once
  bool alters_fenced_columns = false;
  bool dry_run = false;
  // The operator's decision for targets on which an earlier run may have applied the command.
  std::set<std::string> done_targets;
  std::set<std::string> rerun_targets;
  std::set<std::string> kept_variables;  // passed on even if they contain one of our passwords
};

enum class TargetStatus { pending, done, done_earlier, failed };

struct MigrationTarget {
  std::string name;
  TargetStatus status = TargetStatus::pending;
};

struct MigrateReport {
  std::vector<MigrationTarget> targets;  // home first, and the mirror last
  Actions actions;
  Problems problems;
};

MigrateReport migrate_fleet(const Config& config, const MigrateRequest& request);

}  // namespace pgreshard

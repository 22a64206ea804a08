#pragma once

#include "core/config/config.hpp"
#include "core/model/action.hpp"
#include "core/postgres/connection/session.hpp"
#include "core/util/errors.hpp"

// What follows a schema change: rules, fences and sequence spacing for the new tables.
namespace pgreshard {

enum class ReconciliationMode {
  // For `migrate`: publishes the file's rules too, and makes every fence current. The caller must
  // then merge and copy the rows of new reference tables: see synchronize_global_tables().
  after_migration,
  // For a worker: only adds to tables that every shard has, and changes no existing fence. Does
  // nothing while `install` runs or a session has called suspend_worker_reconciliation().
  by_worker,
};

struct Reconciliation {
  Actions actions;
  Problems problems;  // what needs the operator, such as a table with no certain rule
  bool was_skipped = false;
};

// Adds the rules that the catalog makes certain, fences the tables and spaces the sequences that
// need it, and publishes the rules. Writes nothing for an unchanged table. Can be killed and run
// again. `config` may have the file's rules or the published ones.
Reconciliation reconcile_schema(const Config& config, ReconciliationMode mode);

// Throws PreconditionError if the file of `config` would undo a published rule.
void require_current_file(const Config& config);

// Until the session `home` ends, no worker acts on a schema that a migration is still changing.
void suspend_worker_reconciliation(Session& home);

}  // namespace pgreshard

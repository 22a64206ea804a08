#pragma once

#include "copier/apply/key_filter.hpp"
#include "copier/apply/stale_keys.hpp"
#include "copier/copy_state.hpp"
#include "copier/references/cross_tenant_reference_monitor.hpp"
#include "copier/references/referenced_rows.hpp"
#include "copier/stream_config.hpp"
#include "core/ownership/scope.hpp"

namespace pgreshard {

// Adds to `stale` the rows of `child` that enter or leave `scope` with a stale parent on `path`.
// `on_parents` receives the joined values of the stale parents that are in `scope` on the source.
void mark_owned_rows(const Scope& scope, Session& source, Session& destination, StaleKeys& stale,
                     const ClassifiedTable& child, const OwnerPath& path,
                     const std::function<void(const Keys&)>& on_parents = {});

// Replaces stale rows with what the source has at a sync point, in the destination's open
// transaction. Where that changes who owns a row, the rows that it owns follow.
struct Refetch {
  const StreamConfig& stream_config;
  const Scope& scope;
  const CopyState& state;
  const ReferencedRows& referenced_rows;
  CrossTenantReferenceMonitor& reference_monitor;
  Session& source;  // under the sync point's snapshot
  Session& destination;
  StaleKeys& stale;
  KeyFilter& key_filter;

  void run();

 private:
  void remove(const ClassifiedTable& table, const Keys& keys);
  bool update_in_place(const ClassifiedTable& table);
  void fetch(const ClassifiedTable& table);
  void copy_referenced_rows(const ClassifiedTable& table);
  [[nodiscard]] std::string build_scope_condition(const ClassifiedTable& table,
                                                  const Keys& keys) const;
};

}  // namespace pgreshard

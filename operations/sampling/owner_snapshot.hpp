#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/ownership/scope.hpp"
#include "core/postgres/connection/session.hpp"
#include "core/postgres/replication/snapshot.hpp"
#include "operations/sampling/sampled_table.hpp"

namespace pgreshard {

struct OwnerLookup {
  bool is_applicable = true;      // false if the row fails the path's condition
  std::optional<RowOwner> owner;  // nullopt if the snapshot has no matching row
};

// Reads the owners of rows as of one snapshot, which still has the rows that later transactions
// deleted. It holds no table lock between two statements, and waits for none for more than 50 ms
// at a time, so it cannot deadlock with a migration.
class OwnerSnapshot {
 public:
  OwnerSnapshot(const Endpoint& home, const SessionOptions& options,
                const std::shared_ptr<const ShardingSchema>& sharding_schema);

  // Replaces the snapshot with a current one.
  void refresh();
  void release() { session_.rollback(); }
  [[nodiscard]] const Visibility& get_visibility() const { return visibility_; }

  // Each runs one statement, and returns one result for each entry of its last argument.
  std::vector<OwnerLookup> find_row_owners(const SampledTable& table, const Keys& keys);
  // `rows` hold the path's input_columns.
  std::vector<OwnerLookup> find_parent_owners(const SampledTable& table, const SampledPath& path,
                                              const Keys& rows);

 private:
  std::vector<OwnerLookup> find_owners(const Table& table, const SampledPath& path,
                                       const Keys& rows);
  Rows run_lookup(const std::string& query);

  Session session_;
  Visibility visibility_{"0:0:"};
  Scope reference_rows_;
  Scope shared_or_local_rows_;
};

}  // namespace pgreshard

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/ownership/sharding_schema.hpp"

// Decides whether a transaction would fail after sharding. Pure: it reads no database.
namespace pgreshard {

struct RowOwner {
  // Where a row's paths lead to owners of several kinds, the last in this order applies.
  enum class Kind : std::uint8_t { none, local, unknown, reference, tenant };
  Kind kind = Kind::unknown;
  TenantId part;  // for Kind::tenant: the tenant, or its bucket
  bool operator==(const RowOwner&) const = default;
};

enum class RowOperation : std::uint8_t { insert, update, remove };

struct RowWrite {
  std::size_t table = 0;  // index into ShardingSchema::tables
  RowOperation operation = RowOperation::insert;
  std::vector<RowOwner> owners;  // before and after the write; empty under copy_referenced
  std::optional<TenantId> created_tenant;        // by an insert into the tenant table
  std::vector<std::string> changed_key_columns;  // by an update
  std::vector<std::string> null_columns;         // after an update, of those in foreign keys
};

enum class FindingKind : std::uint8_t {
  two_tenants,
  two_buckets,
  tenant_and_reference,
  copy_referenced_update,
  unowned_row,
  // The transaction succeeds under a condition that the sample cannot check.
  sign_up,
  unattached_row,
};

inline bool is_failure(FindingKind kind) {
  return kind != FindingKind::sign_up && kind != FindingKind::unattached_row;
}

using TableIndexes = std::set<std::size_t>;

struct TransactionFinding {
  FindingKind kind = FindingKind::two_tenants;
  TableIndexes tables;
  Tenants example_tenants;  // at most two
  bool operator==(const TransactionFinding&) const = default;
};

// What classify() needs of one transaction. Its size does not depend on the number of rows.
struct TransactionSummary {
  static constexpr std::size_t kMaxTenants = 1000;

  // For each set of tenants that share a shard, the first one written.
  std::map<TenantId, TenantId> parts_by_group;
  std::set<TenantId> created_tenants;
  bool has_omitted_tenants = false;  // parts_by_group reached kMaxTenants
  TableIndexes tenant_tables;
  TableIndexes reference_tables;
  TableIndexes unowned_tables;
  TableIndexes updated_immutable_tables;
  // Of the reference rows, and of the rows that their referential actions wrote.
  TableIndexes cascading_deletes;
  std::set<std::pair<std::size_t, std::string>> cascading_column_changes;
};

class TransactionClassifier {
 public:
  // `sharding_schema` must outlive it. `together` is placement.together, with canonical tenants.
  TransactionClassifier(const ShardingSchema& sharding_schema,
                        const std::vector<Tenants>& together);

  // Call it for each of a transaction's writes, in the order of the change stream.
  void add_write(TransactionSummary& summary, const RowWrite& write) const;
  // Empty if the transaction works on any placement.
  [[nodiscard]] std::vector<TransactionFinding> classify(const TransactionSummary& summary) const;

 private:
  [[nodiscard]] bool is_referential_action(const TransactionSummary& summary,
                                           const RowWrite& write) const;
  void add_part(TransactionSummary& summary, const TenantId& part) const;
  [[nodiscard]] std::vector<TransactionFinding> classify_tenant_writes(
      const TransactionSummary& summary) const;

  const ShardingSchema& sharding_schema_;
  std::map<TenantId, TenantId> groups_;  // from a tenant in `together` to its group's first
  std::map<QualifiedName, std::size_t> table_indexes_;
};

}  // namespace pgreshard

#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/model/ids.hpp"
#include "core/ownership/sharding_schema.hpp"

// Ownership as SQL, written once for backfill, replay, verification, the fence and cleanup.
//
// Each function describes the row called `alias`, which must be the only table of the innermost
// FROM that has the application's column names: a path's condition names its columns unqualified.
namespace pgreshard {

// A query with one column, `pgreshard_tenant`, of the sharding schema's tenant type, and a row for
// each path that leads from the row to a tenant. `row_lock`, such as "FOR SHARE", is applied to
// each parent on the way. Of a bucketed table it gives parts in place of tenants, as text.
std::string build_owners_query(const ShardingSchema& sharding_schema, const ClassifiedTable& table,
                               std::string_view alias, std::string_view row_lock = {});

// The row's tenant, or NULL. Costs one index probe for each join.
std::string build_owner_expression(const ShardingSchema& sharding_schema,
                                   const ClassifiedTable& table, std::string_view alias);

// Whether rows of the table can be in a bucket: of any split tenant, or of this one.
bool is_bucketed(const ShardingSchema& sharding_schema, const ClassifiedTable& table);
bool is_bucketed(const ShardingSchema& sharding_schema, const ClassifiedTable& table,
                 const TenantId& tenant);

// The name of the row's route and guard, as text: its bucket if it is in one, or else its tenant.
std::string build_part_expression(const ShardingSchema& sharding_schema,
                                  const ClassifiedTable& table, std::string_view alias);

// A set of rows: those of some tenants, or of parts of split tenants. For a table without tenants
// it is every row.
class Scope {
 public:
  Scope(std::shared_ptr<const ShardingSchema> sharding_schema, Tenants tenants);
  // The complement: all rows except those of `tenants`, including rows with no tenant. tenants()
  // returns the excluded ones.
  static Scope all_but(std::shared_ptr<const ShardingSchema> sharding_schema, Tenants tenants);
  [[nodiscard]] bool is_inverse() const { return is_inverse_; }
  // The rows that home writes for all shards; see ShardingSchema::has_reference_rows().
  static Scope reference_rows(std::shared_ptr<const ShardingSchema> sharding_schema);

  [[nodiscard]] const ShardingSchema& sharding_schema() const { return *sharding_schema_; }
  [[nodiscard]] const std::shared_ptr<const ShardingSchema>& share_sharding_schema() const {
    return sharding_schema_;
  }
  [[nodiscard]] const Tenants& tenants() const { return tenants_; }  // sorted
  [[nodiscard]] bool has(std::string_view tenant) const;
  [[nodiscard]] Scope with_tenants(Tenants tenants) const;

  [[nodiscard]] bool has_part_of(const TenantId& split_tenant) const;

  // Whether the scope contains the base of a split tenant whose rows of `table` are replicated
  // parents.
  [[nodiscard]] bool has_replicated_parents(const ClassifiedTable& table) const;

  // Excludes those rows. On a shard that no longer owns the base they keep changing, for its
  // buckets.
  [[nodiscard]] Scope without_replicated_parents() const;

  // The joins that say whether a row of the table is in the scope.
  [[nodiscard]] std::vector<OwnerPath> paths(const ClassifiedTable& table) const;

  // The condition for scans: the planner may start from the tenant's index.
  [[nodiscard]] std::string selects(const ClassifiedTable& table, std::string_view alias) const;

  // The same condition for rows found by key. It is opaque to the planner, which would otherwise
  // walk a whole tenant that its statistics have not seen yet.
  [[nodiscard]] std::string holds(const ClassifiedTable& table, std::string_view alias) const;

 private:
  [[nodiscard]] std::string build_root_condition(const ClassifiedTable& table,
                                                 std::string_view alias,
                                                 std::string_view subquery_end) const;
  [[nodiscard]] std::string condition(const ClassifiedTable& table, std::string_view alias,
                                      std::string_view subquery_end) const;
  [[nodiscard]] std::string has_parent(const OwnerPath& path, std::string_view alias,
                                       std::string_view subquery_end) const;
  [[nodiscard]] std::string has_key(const Bucketing& bucketing, std::string_view alias) const;

  std::shared_ptr<const ShardingSchema> sharding_schema_;
  Tenants tenants_;
  Tenants whole_;           // those that are values of the tenant column
  std::string whole_test_;  // "= '42'::bigint"
  Tenants split_tenants_;   // of which it has a part
  bool with_replicated_parents_ = true;
  bool is_inverse_ = false;
  bool is_reference_rows_ = false;
};

}  // namespace pgreshard

#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/model/split.hpp"
#include "core/model/table.hpp"

namespace pgreshard {

enum class TableRole {
  tenant,           // each row belongs to a tenant, or to none
  reference,        // written on home, kept in step everywhere
  local,            // each shard has its own rows
  seed,             // local, but copied once by install
  copy_referenced,  // local, but rows that a moving tenant references are copied once
};

// What the `nulls` key says about the rows whose tenant column is NULL.
enum class NullTenantRule { unspecified, reference, local };

// One join towards the tenant: a row is owned by whoever owns a parent row that it joins.
struct OwnerPath {
  std::size_t parent = 0;  // index into ShardingSchema::tables, always lower than the child's
  std::vector<std::string> columns;
  std::vector<std::string> parent_columns;
  std::string condition;    // SQL over the child's own columns, unqualified; may be empty
  bool enforced = false;    // a validated foreign key from the child to the parent backs it
  bool has_period = false;  // the last columns join by overlap, so a row can have several parents
  // Column::base_type of `columns`; may be empty if a foreign key joins them. A text joins an
  // integer or uuid as core/ownership/join_casts.hpp describes.
  std::vector<std::string> column_types;
};

// How a split tenant's rows of one table find their bucket: by a key of their own, or by a parent.
struct Bucketing {
  TenantId tenant;
  int buckets = 0;
  std::string key_column;
  std::optional<OwnerPath> path;
};

// A table with its role in the tenancy. A tenant table has either a tenant column or paths. Of the
// others, only `tenant.table` as a reference table has a tenant column, and paths can end there.
struct ClassifiedTable : Table {
  TableRole role = TableRole::local;
  std::string tenant_column;
  NullTenantRule nulls = NullTenantRule::unspecified;
  std::vector<OwnerPath> paths;
  std::string ownerless_condition;    // as OwnerPath::condition: the rows that need no path
  std::vector<Bucketing> bucketings;  // only beside a tenant column
  // The split tenants whose buckets reference this table. Their rows of it have one writer, and are
  // replicated to every shard that holds a bucket.
  Tenants replicated_for;
};

// Every table of one database and who owns its rows: the configuration applied to the catalog.
struct ShardingSchema {
  std::vector<ClassifiedTable> tables;  // a parent comes before the tables that it owns
  std::string tenant_type;  // "bigint", "uuid" or "text": holds every tenant column's values
  Splits splits;
  std::set<std::string> ignored_schemas;  // those of the ignored tables that are ignored whole

  [[nodiscard]] const ClassifiedTable* find(const QualifiedName& name) const;
  [[nodiscard]] std::size_t index_of(const ClassifiedTable& table) const;
  [[nodiscard]] std::vector<const ClassifiedTable*> with_role(TableRole role) const;

  // Whether a row of this tenant table can belong to nobody, as with a NULL tenant.
  [[nodiscard]] bool can_be_ownerless(const ClassifiedTable& table) const;
  // Whether home writes some rows of `table` for all shards: every row of a reference table, the
  // rows with no tenant under `nulls: reference`, and the rows that only those own.
  [[nodiscard]] bool has_reference_rows(const ClassifiedTable& table) const;
  // Whether only one chain of rows can lead from a row of this tenant table to a tenant.
  [[nodiscard]] bool has_one_owner(const ClassifiedTable& table) const;
};

}  // namespace pgreshard

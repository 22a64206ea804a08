#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/ownership/sharding_schema.hpp"
#include "core/postgres/connection/session.hpp"
#include "core/util/errors.hpp"

// Which fences a shard has. A fence is some row triggers and one statement trigger, whose argument
// is the signature of the rule that they enforce. A table has at most one fence of each kind.
namespace pgreshard {

enum class FenceKind {
  ownership,       // AFTER a write to a tenant table, or to a reference table outside home
  reference_rows,  // BEFORE a write to a reference row outside home, so before any constraint
  immutable_rows,  // AFTER a change to a row of a copy_referenced table
};
inline constexpr std::array kFenceKinds{FenceKind::ownership, FenceKind::reference_rows,
                                        FenceKind::immutable_rows};

struct FenceTriggerNames {
  std::string prefix;               // a row trigger's name is this and its event
  std::vector<std::string> events;  // "insert", "update" or "delete"
  std::string statement_trigger;
};
FenceTriggerNames get_trigger_names(FenceKind kind);

inline constexpr const char* kReferenceSignature = "reference";

// The joins that a fence follows: to the tenant, or to the parent whose bucket a row shares.
std::vector<OwnerPath> get_paths_to_parts(const ClassifiedTable& table);

// The tables that need a fence, of this kind or of any, and have none that is enabled and current.
// `sharding_schema` must be this session's.
std::vector<const ClassifiedTable*> find_unfenced_tables(Session& session,
                                                         const ShardingSchema& sharding_schema,
                                                         bool is_home, FenceKind kind);
std::vector<const ClassifiedTable*> find_unfenced_tables(Session& session,
                                                         const ShardingSchema& sharding_schema,
                                                         bool is_home);

// Whether home's reference rows may replace those of `shard`, which is not home. False while the
// shard may hold the only version of such a row: until `install` has fenced every table with
// reference rows there, and has merged the shard's rows into home's. True for a mirror.
// `sharding_schema` may be another shard's.
bool accepts_reference_rows(Session& shard, const ShardingSchema& sharding_schema);

// The tables whose reference rows the application could write on `shard`, because no fence forbids
// it. A fence that is disabled or out of date counts as present.
std::vector<const ClassifiedTable*> find_writable_reference_tables(
    Session& shard, const ShardingSchema& sharding_schema);

// The quoted names of the tables whose merge `install` has begun on `shard` and not finished.
std::vector<std::string> list_unmerged_tables(Session& shard);

// An error if there are any: the shard has no current reference rows to serve a new tenant with.
Problems find_unmerged_table_problems(Session& shard);

// Whether some table is owned through a join to this one.
bool owns_other_rows(const ShardingSchema& sharding_schema, const ClassifiedTable& table);

// Holds if the row `t` of a table that is owned through joins is a reference row, and no cascade is
// about to delete or update it.
std::string build_reference_row_test(const ShardingSchema& sharding_schema,
                                     const ClassifiedTable& table);

// Empty for a table that needs no fence of that kind.
std::string compute_fence_signature(const ShardingSchema& sharding_schema,
                                    const ClassifiedTable& table, bool is_home, FenceKind kind);

// A table that has a trigger of one kind of fence, or a partition.
struct FencedRelation {
  std::uint32_t root = 0;  // its own oid, unless it is a partition
  std::string name;        // as SQL
  bool is_root = false;
  std::string row_signature;          // empty unless all row triggers are there and enabled
  std::string statement_signature;    // a new partition inherits the row triggers, but not this one
  bool has_own_row_triggers = false;  // not inherited from a parent; enabled or not
  bool has_statement_trigger = false;
};

// A root comes before its partitions.
std::vector<FencedRelation> read_fenced_relations(Session& session, FenceKind kind);

}  // namespace pgreshard

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/ids.hpp"
#include "core/model/table.hpp"

// A split tenant has parts: its buckets, named 42#0, 42#1 and so on, and its base, which keeps the
// name 42 and the rows that are in no bucket. To routes, guards and moves a part is a tenant.
namespace pgreshard {

// How the rows of a table that has a tenant column find their bucket.
struct BucketRule {
  QualifiedName table;
  std::vector<std::string> columns;  // the one that holds the key, or those that join the parent
  std::optional<QualifiedName> parent;
  std::vector<std::string> parent_columns;
  bool operator==(const BucketRule&) const = default;
};

struct Split {
  TenantId tenant;
  int buckets = 0;
  std::string key_type;  // "bigint", "uuid" or "text"
  // The rule of the table that holds the split key comes first. Rules are stored, so that a later
  // change of the foreign keys moves no row to another bucket.
  std::vector<BucketRule> rules;
  bool operator==(const Split&) const = default;

  [[nodiscard]] std::string by() const;  // "events.user_id"
};
using Splits = std::vector<Split>;

// The first byte of the SHA-256 of the key's text, modulo the number of buckets. A NULL key counts
// as the empty text. The second function says the same in SQL.
int compute_bucket(std::string_view key, int buckets);
std::string build_bucket_expression(std::string_view key, int buckets);

TenantId format_bucket_name(const TenantId& tenant, int bucket);

// The base, and then the buckets by number.
Tenants list_parts(const Split& split);

// The tenant that a name such as 42#7 would be a bucket of.
std::optional<TenantId> parse_bucket_tenant(const TenantId& name);

// The split that has this part; null if there is none.
const Split* find_split(const Splits& splits, const TenantId& part);

// The tenant that has this part. One that is not split is its own only part.
TenantId get_tenant_of_part(const Splits& splits, const TenantId& part);

// The same tenants, sorted, with all the parts of those that are split.
Tenants expand_to_parts(const Splits& splits, Tenants tenants);

// Takes each bucket's shard, and returns where it should be for `shards` to have equal shares.
// Moves as few as possible.
std::vector<std::string> spread_buckets(std::vector<std::string> places,
                                        const std::vector<std::string>& shards);

// As JSON, which is how the directory and the shards store it.
std::string encode_split(const Split& split);
Split decode_split(std::string_view text);

}  // namespace pgreshard

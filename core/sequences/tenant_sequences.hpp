#pragma once

#include <string>
#include <vector>

#include "core/config/config.hpp"
#include "core/postgres/connection/session.hpp"

// Sequences of which each tenant has its own, with the tenant in the name: sequences.per_tenant.
// They are neither spaced nor raised. A cutover copies those of its tenants.
namespace pgreshard {

// The entries of sequences.per_tenant as regular expressions for a sequence's name, and the schema
// of each. Both are array parameters.
struct TenantSequencePatterns {
  std::string schemas;
  std::string expressions;
};
TenantSequencePatterns format_tenant_sequence_patterns(const SequenceConfig& config,
                                                       const std::string& tenant_type);

// The sequences that `tenants` have on `shard`.
std::vector<QualifiedName> find_tenant_sequences(Session& shard, const SequenceConfig& config,
                                                 const std::string& tenant_type,
                                                 const Tenants& tenants);

struct SequenceFamily {
  ConfiguredName name;                 // an entry for sequences.per_tenant
  bool is_created_by_trigger = false;  // a trigger function of the tenant table has the name
};

// The names that `config` lacks and that look like per-tenant ones: sequences that fill no column,
// and whose names differ only in a number or uuid at their end.
std::vector<SequenceFamily> find_sequence_families(Session& shard, const SequenceConfig& config,
                                                   const ShardingSchema& sharding_schema,
                                                   const Table* tenant_table);

}  // namespace pgreshard

#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/config/config.hpp"

namespace pgreshard {

// The file that `plan` writes, an operator reviews, and `apply` reads. docs/planning.md describes
// it.

struct PlannedMove {
  std::string from;
  std::string to;
  Tenants tenants;
  bool operator==(const PlannedMove&) const = default;
};

struct Plan {
  std::string fleet;               // empty if it was made before install
  std::optional<Epoch> epoch;      // a route with a higher one has changed since
  std::vector<PlannedMove> waves;  // in the order in which they start
  bool operator==(const Plan&) const = default;
};

// `heading` and each tenant's size become comments. Throws UsageError for a plan that would be too
// large to read again.
std::string format_plan(const Plan& plan, const std::string& heading,
                        const std::map<TenantId, double>& bytes);

using CanonicalTenants = std::function<Tenants(const std::vector<std::string>& typed)>;

// Throws UsageError that gives the file, the line and the cause.
Plan read_plan(const std::string& path, const std::vector<std::string>& shards,
               const CanonicalTenants& canonical);

}  // namespace pgreshard

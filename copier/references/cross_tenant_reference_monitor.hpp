#pragma once

#include <optional>
#include <vector>

#include "core/model/key_set.hpp"
#include "core/ownership/scope.hpp"
#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// Detects a replayed change that makes a monitored tenant's row reference another tenant's row. A
// scan of all the tenant's rows would not fit in the pause, so this checks only the changed rows.
// Does nothing if the schema excludes such references.
class CrossTenantReferenceMonitor {
 public:
  // Tenants that go `together` may reference each other.
  void start(const Scope& tenants, bool together);
  void stop() { *this = {}; }

  [[nodiscard]] bool concerns(const ClassifiedTable& table) const;

  // Call it before the destination takes the changes to these rows. `source` already shows them.
  void examine(Session& source, Session& destination, const ClassifiedTable& table,
               const Keys& keys);

  // Since the last call of start().
  [[nodiscard]] bool found() const { return found_; }

 private:
  struct Reference {
    const ClassifiedTable* from;
    const ForeignKey* key;
    const ClassifiedTable* to;
  };

  [[nodiscard]] std::string build_cross_tenant_condition(const Reference& reference,
                                                         const std::string& rows) const;
  [[nodiscard]] Keys find_owner_changes(Session& source, Session& destination,
                                        const ClassifiedTable& table, const ForeignKey& key,
                                        const Keys& keys) const;

  std::optional<Scope> scope_;
  std::vector<Reference> references_;
  bool together_ = false;
  bool found_ = false;
};

}  // namespace pgreshard

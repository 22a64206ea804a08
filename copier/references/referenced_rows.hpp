#pragma once

#include <vector>

#include "core/model/key_set.hpp"
#include "core/ownership/scope.hpp"
#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// Copies the rows that belong to no tenant but that the scope's foreign keys reference: rows of
// reference and copy_referenced tables, and rows with a NULL tenant. Each is copied once, together
// with the rows that it references, and is never deleted. Precondition: the destination's session
// is in a transaction.
//
// For a bucket, this also copies the parent rows that parent-row replication has not delivered yet.
class ReferencedRows {
 public:
  struct Reference {
    const ClassifiedTable* from;
    const ForeignKey* key;
    const ClassifiedTable* to;
  };

  explicit ReferencedRows(const Scope& scope);

  // The foreign keys of a table that may lead to such rows.
  [[nodiscard]] const std::vector<Reference>& get_references_from(
      const ClassifiedTable& table) const {
    return from_.at(sharding_schema_.index_of(table));
  }
  [[nodiscard]] bool is_referenced(const ClassifiedTable& table) const {
    return !to_.at(sharding_schema_.index_of(table)).empty();
  }

  // For these values of the foreign key.
  void copy_referenced_rows(Session& source, Session& destination, const Reference& reference,
                            const Keys& values) const;
  // For the destination's rows, called `t`, that meet the condition.
  void copy_referenced_by(Session& source, Session& destination, const ClassifiedTable& table,
                          const std::string& condition) const;

  // For these `keys` of a tenant table: the first keeps rows that lost their tenant but are still
  // referenced; the second deletes referenced-row copies that now belong to the scope, so that they
  // can be inserted.
  void keep_unowned_rows(Session& source, Session& destination, const Scope& scope,
                         const ClassifiedTable& table, const Keys& keys) const;
  static void delete_newly_owned_rows(Session& source, Session& destination, const Scope& scope,
                                      const ClassifiedTable& table, const Keys& keys);

 private:
  [[nodiscard]] std::string build_ownerless_condition(const ClassifiedTable& table) const;
  [[nodiscard]] std::string build_copyable_condition(Session& destination,
                                                     const ClassifiedTable& table) const;

  Scope scope_;
  const ShardingSchema& sharding_schema_;
  std::vector<std::vector<Reference>> from_;
  std::vector<std::vector<Reference>> to_;
};

}  // namespace pgreshard

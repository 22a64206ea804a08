#pragma once

#include <functional>
#include <map>
#include <string>

#include "copier/stream_config.hpp"
#include "core/ownership/scope.hpp"

namespace pgreshard {

// The destination rejects some of the rows of table() that meet condition().
class RejectedRows : public PreconditionError {
 public:
  RejectedRows(Problem problem, QualifiedName table, std::string condition)
      : PreconditionError(std::move(problem)),
        table_(std::move(table)),
        condition_(std::move(condition)) {}

  [[nodiscard]] const QualifiedName& table() const { return table_; }
  [[nodiscard]] const std::string& condition() const { return condition_; }

 private:
  QualifiedName table_;
  std::string condition_;
};

// Runs `write`, which writes source rows that meet `condition` to the destination. If the
// destination rejects one, throws RejectedRows, which identifies it.
void diagnose_rejected_row(const StreamConfig& stream_config, const Table& table,
                           const std::function<std::string()>& condition,
                           const std::function<void()>& write);

// Runs `write`, which puts the rows of `source` that meet `condition` into `destination`. If a
// CHECK or NOT NULL constraint rejects one, rolls both sessions back and throws a PreconditionError
// that names it.
void explain_constraint_errors(Session& source, Session& destination, const Table& table,
                               const std::string& condition, const std::function<void()>& write);

// Returns the tenants that own the rejected rows, each with the cause. Bisects the scope's tenants
// by writing the rows again in transactions that are rolled back.
std::map<TenantId, Problem> find_rejected_tenants(const StreamConfig& stream_config,
                                                  const Scope& scope, const RejectedRows& rejected);

}  // namespace pgreshard

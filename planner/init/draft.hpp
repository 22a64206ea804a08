#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/config/config.hpp"
#include "core/postgres/catalog.hpp"
#include "core/sequences/tenant_sequences.hpp"

// What `init` makes of a schema.
namespace pgreshard {

struct DraftedRule {
  TableRule rule;
  std::string reason;
  bool decided = true;  // otherwise the rule is only a suggestion for an operator
  // The types of a polymorphic reference whose tables were not known to belong to tenants yet.
  std::vector<ViaRule> pending_branches;
};

struct SequenceGuess {
  SequenceRule rule;
  std::string reason;
  bool decided = true;  // otherwise the rule is only a suggestion for an operator
};

struct Draft {
  std::optional<QualifiedName> tenant_table;
  std::string tenant_column;
  std::string tenant_column_reason;
  std::vector<QualifiedName> by_column;  // the tables that need no rule, sorted
  std::map<QualifiedName, DraftedRule> drafted_rules;
  std::vector<SequenceGuess> sequences;           // all but the plain ones
  std::vector<SequenceFamily> sequence_families;  // decided if a trigger creates them
  std::vector<std::string> unique_per_shard;
  std::map<std::string, std::string> undecided_constraints;  // the reason, by name
  std::string tenant_table_obstacle;          // why the tenant table was not drafted as reference
  std::vector<std::string> read_only_tables;  // on every shard but home
  std::vector<std::string> partly_read_only_tables;  // only their rows with no tenant are

  [[nodiscard]] TenancyConfig tenancy() const;               // of the decided guesses
  [[nodiscard]] std::vector<std::string> undecided() const;  // tables, sequences, then constraints
  [[nodiscard]] SequenceConfig get_per_tenant_sequences() const;  // decided or not
  // Nothing while the table has no rule or an undecided one.
  [[nodiscard]] std::optional<TableRole> find_role(const QualifiedName& table) const;
  // Whether `table` is `ancestor`, or a chain of drafted via rules leads from it to `ancestor`.
  [[nodiscard]] bool is_owned_through(const QualifiedName& table,
                                      const QualifiedName& ancestor) const;
};

// The names are written as in SQL, and one of them may be empty. Throws UsageError if they do not
// fit the schema. Reads bounded samples, and searches each nullable tenant column for a NULL.
Draft draft_tenancy(Session& session, const std::string& tenant_table,
                    const std::string& tenant_column);

struct DraftedShard {
  std::string name;
  std::string url;      // empty if it holds a password
  std::string url_env;  // then, where the operator is to put it
};

// Throws UsageError for a name or a connection string that is not valid.
DraftedShard draft_shard(const Endpoint& endpoint);

// The configuration file, with the reason for each guess as a comment.
std::string format_draft(const std::vector<DraftedShard>& shards, const Draft& draft);

}  // namespace pgreshard

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/config/config.hpp"
#include "core/ownership/classification/classification.hpp"
#include "core/sequences/sequences.hpp"
#include "core/util/errors.hpp"

// The input of a preflight check. A check is one file in planner/checks/ with a RegisterCheck.
namespace pgreshard {

enum class CheckPhase { check, install, move };

struct InspectedShard {
  std::unique_ptr<Session> session;  // read-only
  Catalog catalog;
  Classification classification;
  bool installed = false;       // it has our tables
  std::string catalog_version;  // see check_move()
  mutable std::optional<std::vector<MovingSequence>> cached_sequences;

  [[nodiscard]] const std::vector<MovingSequence>& get_sequences(
      const SequenceConfig& config) const {
    if (!cached_sequences) {
      cached_sequences = read_moving_sequences(*session, *classification.sharding_schema, config);
    }
    return *cached_sequences;
  }

  [[nodiscard]] const std::string& name() const { return session->name(); }
  [[nodiscard]] bool empty() const { return catalog.tables.empty(); }
};

struct CheckContext {
  const Config& config;
  CheckPhase phase;
  // The first is the one whose schema counts: home, or the source of a move.
  std::vector<InspectedShard> shards;
  std::shared_ptr<const ShardingSchema>
      sharding_schema;  // of the first shard; lacks what could not be classified
  Tenants tenants;      // of a move
  bool read_rows = false;
  std::function<std::string(Session&)> read_catalog_version;

  [[nodiscard]] const InspectedShard& origin() const { return shards.front(); }
};

// Collects what one check finds.
class Findings {
 public:
  explicit Findings(std::string check) : check_(std::move(check)) {}

  void add(Problem::Severity severity, std::string object, std::string cause, std::string remedy);
  void add(const Problems& problems);
  void error(std::string object, std::string cause, std::string remedy);
  // The problem's code is the check's name, a dot and `reason`.
  void error(std::string_view reason, std::string object, std::string cause, std::string remedy);
  void warning(std::string object, std::string cause, std::string remedy);
  void note(std::string object, std::string cause, std::string remedy = {});
  // Some of a move's tenants reference each other's rows.
  void require_shared_cutover() { together_ = true; }

  [[nodiscard]] const Problems& problems() const { return problems_; }
  [[nodiscard]] bool together() const { return together_; }

 private:
  std::string check_;
  Problems problems_;
  bool together_ = false;
};

using CheckFunction = void (*)(const CheckContext& context, Findings& findings);

struct RegisterCheck {
  RegisterCheck(const char* name, CheckFunction function);
};

// Whether a table's changes are read from the stream, so that it is published and fenced.
inline bool is_streamed(const ClassifiedTable& table) {
  return table.role == TableRole::tenant || table.role == TableRole::reference;
}

// For a move: whether it is a rollback or was resumed, and so writes few rows.
bool destination_has_copy(const CheckContext& context);

// As an oid[] parameter: the shard's tables of which we copy rows, which is all but the local ones.
std::string format_copied_table_oids(const InspectedShard& shard);

// "a, b, c and 7 more"
std::string format_name_sample(const std::vector<std::string>& names);

// Whether a list under `accept` names this constraint or trigger, alone or after its table.
bool is_accepted(const std::vector<std::string>& list, const QualifiedName& table,
                 const std::string& name);

}  // namespace pgreshard

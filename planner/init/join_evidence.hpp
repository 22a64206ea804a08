#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/config/config.hpp"
#include "core/postgres/catalog.hpp"

namespace pgreshard {

// A join that the schema does not declare, as names and sampled values suggest it.
struct SuspectedJoin {
  std::vector<ViaRule> branches;  // one, or one for each type of a polymorphic reference
  std::string reason;
  bool confirmed = false;  // the sample confirms it, and has no unexplained type
  bool not_null = false;
  bool is_polymorphic = false;
  bool needs_cast = false;  // of a join that is not polymorphic
};

// Finds undeclared joins. Samples each at most once, and only when asked about its table.
class JoinEvidence {
 public:
  JoinEvidence(Session& session, const Catalog& catalog);

  // The polymorphic ones first.
  const std::vector<SuspectedJoin>& find_joins(const Table& table);

 private:
  [[nodiscard]] const Table* find_table_named(const std::string& thing, const Table& from,
                                              const Column& column) const;
  // Returns nothing unless `column` has the name of a reference.
  std::optional<SuspectedJoin> test_column(const Table& table, const Column& column);
  [[nodiscard]] const Column* find_content_type_column(const Table& table, const Column& id) const;
  // For each value of `type` in a sample: its text, and the name of what it stands for.
  Rows sample_types(const Table& table, const Column& type, bool is_content_type);
  SuspectedJoin test_polymorphic_join(const Table& table, const Column& id, const Column& type,
                                      bool is_content_type);
  std::optional<SuspectedJoin> test_plain_join(const Table& table, const Column& id,
                                               const Table& parent);
  // How many of a sample's values the parent has, and the size of the sample.
  std::pair<std::int64_t, std::int64_t> matches(const Table& table, const ViaRule& rule,
                                                const Table& parent);

  Session& session_;
  const Table* content_types_ = nullptr;  // Django's
  std::multimap<std::string, const Table*> by_snake_name_;
  std::map<const Table*, std::vector<SuspectedJoin>> joins_;
};

}  // namespace pgreshard

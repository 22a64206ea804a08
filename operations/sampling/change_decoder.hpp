#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "core/postgres/replication/pgoutput.hpp"
#include "operations/sampling/sampled_table.hpp"

namespace pgreshard {

// Extracts SampledTable::columns from pgoutput's tuples. It finds them by name, so other columns
// may be added, dropped or renamed during a sample.
class SampledChangeDecoder {
 public:
  // `tables` must outlive it.
  explicit SampledChangeDecoder(const std::vector<SampledTable>& tables);

  // Throws PermanentError if the relation lacks a column that the sample reads.
  void add_relation(const pgoutput::Relation& relation);
  [[nodiscard]] bool is_own_transaction_marker(const pgoutput::Change& change) const {
    return change.relation == own_transactions_oid_;
  }
  // Returns nullopt if the relation is not one of `tables`.
  std::optional<SampledChange> decode(const pgoutput::Change& change);

 private:
  struct RelationLayout {
    const SampledTable* table = nullptr;
    // For each of the table's `columns`. A generated column has none, and reads as NULL.
    std::vector<std::optional<std::size_t>> field_indexes;
  };

  std::unordered_map<std::uint32_t, RelationLayout> layouts_;
  std::uint32_t own_transactions_oid_ = 0;
  pgoutput::Fields old_fields_;
  pgoutput::Fields new_fields_;
};

}  // namespace pgreshard

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "copier/apply/change_set.hpp"
#include "copier/apply/key_filter.hpp"
#include "core/ownership/scope.hpp"
#include "core/postgres/replication/pgoutput.hpp"

namespace pgreshard {

// Decides what each streamed change to one table means for the scope.
class TableReplay {
 public:
  enum class Mode {
    skip,     // nothing of the table is copied yet
    direct,   // the stream says all that is needed
    refetch,  // only the source can say which rows belong here, so changed keys become stale
  };

  // `has_referenced_rows`: rows of this table that have no tenant may have been copied too.
  // `filter` must outlive this object.
  TableReplay(const Scope& scope, const ClassifiedTable& table, bool has_referenced_rows,
              KeyFilter& filter);

  [[nodiscard]] const ClassifiedTable& table() const { return *table_; }
  [[nodiscard]] const std::vector<std::string>& columns() const { return columns_; }
  [[nodiscard]] bool has_referenced_rows() const { return has_referenced_rows_; }

  // For a table that is wholly copied and trusted.
  [[nodiscard]] Mode best_mode() const { return best_mode_; }

  void record(const pgoutput::Change& change, const Scope& scope, Mode mode, ChangeSet& changes);
  // For a filter that was loaded after `changes` were recorded, and before they were written.
  void add_to_filter(const ChangeSet& changes);

 private:
  enum class Side { inside, outside, unknown };
  // For the row before a change, the stream guarantees only the replica identity's columns.
  enum class Age { before, after };

  struct FilteredPath {
    KeyFilter::SetId parents;
    std::vector<std::size_t> positions;
  };

  [[nodiscard]] std::vector<std::size_t> get_positions(
      const std::vector<std::string>& columns) const;
  void add_key_sets(const Scope& scope);
  bool is_filtered_out(const pgoutput::Change& change, Side before, Side after);
  const pgoutput::Fields& select_fields(const pgoutput::Fields& row,
                                        const std::vector<std::size_t>& positions);
  void unpack(const pgoutput::Change& change);
  [[nodiscard]] Side classify_row(const pgoutput::Fields& row, const Scope& scope, Age age) const;
  [[nodiscard]] Side classify_old_row(const pgoutput::Change& change, const Scope& scope) const;
  std::string pack_key(const pgoutput::Fields& row);
  void record_update(const pgoutput::Change& change, Side after, ChangeSet& changes);

  const ClassifiedTable* table_;
  std::vector<std::string> columns_;
  std::vector<std::size_t> key_positions_;
  std::optional<std::size_t> tenant_position_;
  std::vector<std::size_t> bucket_key_positions_;  // for each of the table's bucketings
  bool tenant_in_key_ = false;
  bool has_referenced_rows_;
  Mode best_mode_;
  KeyFilter* filter_;
  std::optional<KeyFilter::SetId> identity_set_;
  std::vector<FilteredPath> filtered_paths_;  // every path of the table, or none

  // Kept between calls only for their memory.
  pgoutput::Fields old_;
  pgoutput::Fields new_;
  pgoutput::Fields key_;
};

}  // namespace pgreshard

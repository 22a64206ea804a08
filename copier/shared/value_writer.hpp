#pragma once

#include <map>
#include <string>

#include "copier/shared/shared_copy_state.hpp"
#include "copier/shared/shared_row_transaction.hpp"

namespace pgreshard {

// A SELECT that emits the logical message by which other consumers know our transactions.
std::string build_announce_write_sql(const std::string& set_name);

// Applies insertions and updates of reference rows from the values in the stream, in one round
// trip.
class ValueWriter {
 public:
  ValueWriter(Session& shard, std::string set_name)
      : shard_(shard), set_name_(std::move(set_name)) {}

  // Every change must have its row. Returns false, with no change, if the shard rejects one.
  bool try_write(const SharedRowTransactions& transactions, const SharedCopyPosition& position);

 private:
  std::string build_execute_update_sql(const ClassifiedTable& table, const Keys& rows);

  Session& shard_;
  std::string set_name_;
  bool is_prepared_ = false;
  std::map<const ClassifiedTable*, std::string> update_statements_;  // the names of prepared ones
};

}  // namespace pgreshard

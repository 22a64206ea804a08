#include "core/postgres/replication/snapshot.hpp"

#include <algorithm>
#include <sstream>

#include "core/util/sql_text.hpp"

namespace pgreshard {

Visibility::Visibility(std::string_view text) {
  std::istringstream fields{std::string(text.substr(text.find(':') + 1))};
  fields >> first_unfinished_;
  char separator = 0;
  for (std::uint64_t running = 0; fields >> separator >> running;) {
    running_.push_back(running);
  }
}

bool Visibility::shows(std::uint32_t transaction) const {
  // A slot holds back wraparound, so an id from its stream is within 2^31 of the snapshot.
  const auto distance =
      static_cast<std::int32_t>(transaction - static_cast<std::uint32_t>(first_unfinished_));
  const std::uint64_t widened = first_unfinished_ + static_cast<std::uint64_t>(distance);
  return distance < 0 && !std::binary_search(running_.begin(), running_.end(), widened);
}

std::string build_import_snapshot_sql(const std::string& exported_snapshot) {
  return std::string(kBeginSnapshot) + "; SET TRANSACTION SNAPSHOT " +
         quote_literal(exported_snapshot);
}

std::string build_begin_snapshot_sql(const std::string& snapshot) {
  return snapshot.empty() ? kBeginSnapshot : build_import_snapshot_sql(snapshot);
}

}  // namespace pgreshard

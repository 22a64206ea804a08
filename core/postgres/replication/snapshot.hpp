#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace pgreshard {

// Which committed transactions a snapshot shows.
class Visibility {
 public:
  // From the text of pg_current_snapshot(): "xmin:xmax:running,running".
  explicit Visibility(std::string_view text);

  // Takes a top-level id as the change stream gives it, without its epoch.
  [[nodiscard]] bool shows(std::uint32_t transaction) const;

 private:
  std::uint64_t first_unfinished_ = 0;
  std::vector<std::uint64_t> running_;  // ascending
};

// Statements that open a read-only transaction under an exported snapshot.
std::string build_import_snapshot_sql(const std::string& exported_snapshot);

inline constexpr const char* kBeginSnapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";

// Opens a read-only transaction in an exported snapshot, or in a new one if there is no name.
std::string build_begin_snapshot_sql(const std::string& snapshot);

}  // namespace pgreshard

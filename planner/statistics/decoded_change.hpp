#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/model/table.hpp"

namespace pgreshard {

// A written row, as the output plugin test_decoding prints it.
struct DecodedChange {
  QualifiedName table;  // a partition goes by its own name
  // Without NULLs and unchanged TOAST values. A delete has only the replica identity; an update
  // that changed it has the old values first.
  std::vector<std::pair<std::string, std::string>> values;
};

// Returns nullopt for a line that is no insert, update or delete. A line that was cut short gives
// the values that it has whole.
std::optional<DecodedChange> decode_change(std::string_view line);

}  // namespace pgreshard

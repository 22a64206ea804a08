#include <algorithm>

#include "core/postgres/replication/copy_text.hpp"
#include "tests/fuzz/input.hpp"

// Only a tab begins a field, and no field is longer than its line.
int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace pgreshard;
  const std::string_view line = fuzz::as_text(data, size);
  const std::vector<std::string> fields = parse_copy_fields(line);
  fuzz::require(std::ssize(fields) <= std::ranges::count(line, '\t') + 1);
  for (const std::string& field : fields) {
    fuzz::require(field.size() <= size);
  }
  return 0;
}

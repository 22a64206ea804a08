#include <stdexcept>

#include "core/postgres/replication/pgoutput.hpp"
#include "tests/fuzz/input.hpp"

// A message is refused, or else its tuples unpack, and pack again to the same bytes.
int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace pgreshard;
  pgoutput::Message message;
  try {
    message = pgoutput::parse(fuzz::as_text(data, size));
  } catch (const std::runtime_error&) {
    return 0;
  }
  if (const auto* change = std::get_if<pgoutput::Change>(&message)) {
    fuzz::require(!change->old_tuple.empty() || !change->new_tuple.empty());
    for (const std::string_view tuple : {change->old_tuple, change->new_tuple}) {
      if (!tuple.empty()) {
        pgoutput::Fields fields;
        pgoutput::unpack(tuple, fields);
        fuzz::require(pgoutput::pack(fields) == tuple);
      }
    }
  }
  return 0;
}

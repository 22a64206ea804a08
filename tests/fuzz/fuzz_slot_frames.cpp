#include <stdexcept>

#include "core/postgres/replication/slot_frames.hpp"
#include "tests/fuzz/input.hpp"

// A frame is refused, or else its payload lies inside it.
int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace pgreshard;
  const std::string_view frame = fuzz::as_text(data, size);
  const auto check = [&](const auto& unwrap) {
    try {
      if (const std::optional<std::string_view> payload = unwrap()) {
        fuzz::require(payload->begin() > frame.begin() && payload->end() <= frame.end());
      }
    } catch (const std::runtime_error&) {
      return;
    }
  };
  check([&] { return unwrap_copy_row(frame, true); });
  check([&] { return unwrap_copy_row(frame, false); });
  check([&] { return unwrap_walsender_frame(frame).message; });
  return 0;
}

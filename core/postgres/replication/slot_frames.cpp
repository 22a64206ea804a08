#include "core/postgres/replication/slot_frames.hpp"

#include <fmt/format.h>

#include "core/postgres/replication/wire.hpp"

namespace pgreshard {

WalsenderFrame unwrap_walsender_frame(std::string_view frame) {
  WireReader reader(frame);
  const char kind = reader.tag();
  if (kind == 'w') {
    reader.bytes(3 * sizeof(std::uint64_t));  // two positions and a time
    return {reader.get_remaining()};
  }
  if (kind != 'k') {
    throw std::runtime_error(
        fmt::format("the server sent a replication message of the unknown kind {:d}", kind));
  }
  const Lsn sent_position{reader.integer<std::uint64_t>()};
  reader.integer<std::uint64_t>();  // time
  return {.wants_reply = reader.tag() != 0, .sent_position = sent_position};
}

std::optional<std::string_view> unwrap_copy_row(std::string_view row, bool is_first) {
  WireReader reader(row);
  reader.bytes(is_first ? kCopyHeaderBytes : 0);
  if (reader.integer<std::uint16_t>() == kCopyTrailer) {
    return std::nullopt;
  }
  return reader.bytes(reader.integer<std::uint32_t>());
}

}  // namespace pgreshard

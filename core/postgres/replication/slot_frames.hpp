#pragma once

#include <optional>
#include <string_view>

#include "core/model/ids.hpp"

// Parsers for the two framings in which a slot's messages arrive. Views point into the frame. Each
// function throws on a truncated frame or an unknown kind.
namespace pgreshard {

struct WalsenderFrame {
  std::optional<std::string_view> message;  // none in a keepalive
  bool wants_reply = false;
  Lsn sent_position;  // of a keepalive
};
WalsenderFrame unwrap_walsender_frame(std::string_view frame);

// A row of a binary COPY of one column; the first comes with the header. Returns nullopt for the
// trailer.
std::optional<std::string_view> unwrap_copy_row(std::string_view row, bool is_first);

}  // namespace pgreshard

#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace pgreshard {

// Of a binary COPY. The trailer stands where a row's number of columns would.
inline constexpr std::size_t kCopyHeaderBytes = 19;
inline constexpr std::uint16_t kCopyTrailer = 0xFFFF;

// Reads the big-endian integers and strings of PostgreSQL's protocols. Throws past the end.
class WireReader {
 public:
  explicit WireReader(std::string_view bytes) : remaining_(bytes) {}

  [[nodiscard]] std::string_view get_remaining() const { return remaining_; }

  std::string_view bytes(std::size_t count) {
    if (count > remaining_.size()) {
      throw std::runtime_error("a message from the server ends too early");
    }
    const std::string_view taken = remaining_.substr(0, count);
    remaining_.remove_prefix(count);
    return taken;
  }

  template <typename Unsigned>
  Unsigned integer() {
    std::uint64_t value = 0;
    for (const char byte : bytes(sizeof(Unsigned))) {
      value = value << 8U | static_cast<unsigned char>(byte);
    }
    return static_cast<Unsigned>(value);
  }

  char tag() { return bytes(1).front(); }

  std::string_view read_terminated_text() {
    const std::string_view text = bytes(remaining_.find('\0'));
    bytes(1);
    return text;
  }

 private:
  std::string_view remaining_;
};

template <typename Unsigned>
void append_integer(std::string& out, Unsigned value) {
  for (std::size_t byte = sizeof(Unsigned); byte-- > 0;) {
    out += static_cast<char>(static_cast<std::uint64_t>(value) >> (8 * byte));
  }
}

}  // namespace pgreshard

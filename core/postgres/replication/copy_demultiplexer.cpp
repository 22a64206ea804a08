#include "core/postgres/replication/copy_demultiplexer.hpp"

#include <utility>

#include "core/postgres/replication/wire.hpp"

namespace pgreshard {

void CopyDemultiplexer::demultiplex(std::string_view message, const Sink& sink) {
  if (binary_) {
    demultiplex_binary(message, sink);
    return;
  }
  WireReader reader(message);
  row_ = reader.bytes(message.size() - 2 * target_count_ - 1);
  row_ += '\n';
  for (std::size_t i = 0; i < target_count_; ++i) {
    if (reader.bytes(2) == "\tt") {
      sink(i, row_);
    }
  }
}

void CopyDemultiplexer::demultiplex_binary(std::string_view message, const Sink& sink) {
  constexpr std::size_t kFlagBytes = sizeof(std::uint32_t) + 1;  // its length, and its value
  WireReader reader(message);
  if (std::exchange(expects_header_, false)) {
    broadcast(reader.bytes(kCopyHeaderBytes), sink);
  }
  const std::string_view whole = reader.get_remaining();
  const auto columns = reader.integer<std::uint16_t>();
  if (columns == kCopyTrailer) {
    broadcast(whole, sink);
    return;
  }
  row_.clear();
  append_integer(row_, static_cast<std::uint16_t>(columns - target_count_));
  row_ += reader.bytes(reader.get_remaining().size() - kFlagBytes * target_count_);
  for (std::size_t i = 0; i < target_count_; ++i) {
    if (reader.bytes(kFlagBytes).back() != 0) {
      sink(i, row_);
    }
  }
}

void CopyDemultiplexer::broadcast(std::string_view data, const Sink& sink) const {
  for (std::size_t i = 0; i < target_count_; ++i) {
    sink(i, data);
  }
}

}  // namespace pgreshard

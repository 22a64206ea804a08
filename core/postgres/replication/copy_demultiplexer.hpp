#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace pgreshard {

// Turns the output of one COPY into the input of several. Each of its rows ends in one boolean
// column for each target, never NULL. A target gets the rows where its own is true, without those
// columns.
class CopyDemultiplexer {
 public:
  using Sink = std::function<void(std::size_t target, std::string_view data)>;

  CopyDemultiplexer(std::size_t targets, bool binary) : target_count_(targets), binary_(binary) {}

  // `message` is as the server sends it: one row, and in binary the header or the trailer.
  void demultiplex(std::string_view message, const Sink& sink);

 private:
  void demultiplex_binary(std::string_view message, const Sink& sink);
  void broadcast(std::string_view data, const Sink& sink) const;

  std::size_t target_count_;
  bool binary_;
  bool expects_header_ = true;
  std::string row_;
};

}  // namespace pgreshard

#include "core/postgres/replication/copy_demultiplexer.hpp"

#include <rapidcheck.h>
#include <rapidcheck/catch.h>

#include <catch2/catch.hpp>

namespace pgreshard {
namespace {

using namespace std::string_literals;

// As COPY writes a row of short values.
std::string copy_row(const std::vector<std::string>& values, bool binary) {
  std::string row = binary ? "\0"s + static_cast<char>(values.size()) : "";
  for (const std::string& value : values) {
    row += binary ? "\0\0\0"s + static_cast<char>(value.size()) + value : value + '\t';
  }
  if (!binary) row.back() = '\n';
  return row;
}

std::vector<std::string> demultiplex_all(const std::vector<std::string>& messages,
                                         std::size_t targets, bool binary) {
  std::vector<std::string> given(targets);
  CopyDemultiplexer dealer(targets, binary);
  for (const std::string& message : messages) {
    dealer.demultiplex(message,
                       [&](std::size_t to, std::string_view data) { given.at(to) += data; });
  }
  return given;
}

}  // namespace

TEST_CASE("each target of a shared COPY gets what a COPY of its own rows would send") {
  rc::prop("in binary and as text", [](bool binary) {
    const auto targets = *rc::gen::inRange<std::size_t>(2, 6);
    const std::string header = binary ? "PGCOPY\n\xFF\r\n"s + std::string(9, '\0') : "";
    const std::string yes = binary ? "\1" : "t";
    const std::string no = binary ? "\0"s : "f";
    std::vector<std::string> expected(targets, header);
    std::vector<std::string> messages;
    for (int rows = *rc::gen::inRange(0, 8); rows > 0; --rows) {
      const auto own = *rc::gen::container<std::vector<std::string>>(
          3, rc::gen::element(""s, yes, no, "\\N"s, "\xFF\xFF"s));
      std::vector<std::string> values = own;
      for (std::string& stream : expected) {
        const bool gets_it = *rc::gen::arbitrary<bool>();
        values.push_back(gets_it ? yes : no);
        stream += gets_it ? copy_row(own, binary) : "";
      }
      messages.push_back(copy_row(values, binary));
    }
    if (binary) {
      messages.emplace_back("\xFF\xFF");
      messages.front().insert(0, header);
      for (std::string& stream : expected) stream += "\xFF\xFF";
    }

    RC_ASSERT(demultiplex_all(messages, targets, binary) == expected);
  });
}

}  // namespace pgreshard

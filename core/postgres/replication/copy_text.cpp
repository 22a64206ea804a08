#include "core/postgres/replication/copy_text.hpp"

namespace pgreshard {

std::vector<std::string> parse_copy_fields(std::string_view line) {
  constexpr std::string_view kEscapes = "bfnrtv\\";
  constexpr std::string_view kMeanings = "\b\f\n\r\t\v\\";
  std::vector<std::string> fields(1);
  for (std::size_t i = 0; i + 1 < line.size(); ++i) {
    if (line[i] == '\t') {
      fields.emplace_back();
    } else if (line[i] != '\\') {
      fields.back() += line[i];
    } else if (const std::size_t known = kEscapes.find(line[++i]); known != std::string::npos) {
      fields.back() += kMeanings[known];
    }
  }
  return fields;
}

}  // namespace pgreshard

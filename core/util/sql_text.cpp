#include "core/util/sql_text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace pgreshard {

namespace {

// Appends `text` between two `quote`s. Each quote or backslash in it gets `escape` in front, or is
// doubled if there is none. Replay sends megabytes through here, hence the copying in runs.
void append_quoted(std::string& out, std::string_view text, char quote, char escape) {
  out += quote;
  std::size_t start = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == quote || text[i] == '\\') {
      out.append(text, start, i - start);
      out += escape == '\0' ? text[i] : escape;
      start = i;
    }
  }
  out.append(text, start);
  out += quote;
}

}  // namespace

std::string quote_name(std::string_view name) {
  std::string quoted = "\"";
  for (const char letter : name) {
    quoted.append(letter == '"' ? 2 : 1, letter);
  }
  return quoted + '"';
}

std::string quote_literal(std::string_view value) {
  // Only E'' reads a backslash the same way whatever standard_conforming_strings says.
  std::string quoted = !value.contains('\\') ? "" : "E";
  append_quoted(quoted, value, '\'', '\0');
  return quoted;
}

void append_array_element(std::string& array, std::string_view value) {
  append_quoted(array, value, '"', '\\');
}

std::string format_array(const std::vector<std::string>& values) {
  std::string text = "{";
  for (const std::string& value : values) {
    text += text.size() == 1 ? "" : ",";
    append_array_element(text, value);
  }
  return text + '}';
}

std::string format_display_name(std::string_view name) {
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  const bool plain =
      !name.empty() && !is_digit(name.front()) && std::ranges::all_of(name, [&](char letter) {
        return (letter >= 'a' && letter <= 'z') || letter == '_' || is_digit(letter);
      });
  return plain ? std::string(name) : quote_name(name);
}

std::string all_of(const std::vector<std::string>& conditions) {
  return conditions.empty() ? "true" : fmt::format("({})", fmt::join(conditions, " AND "));
}

std::string any_of(const std::vector<std::string>& conditions) {
  return conditions.empty() ? "false" : fmt::format("({})", fmt::join(conditions, " OR "));
}

std::string join_with_commas(const std::vector<std::string>& items) {
  return fmt::to_string(fmt::join(items, ", "));
}

}  // namespace pgreshard

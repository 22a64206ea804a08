#include "core/util/spelling.hpp"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <numeric>

namespace pgreshard {
namespace {

constexpr std::size_t kMaxCompared = 200;

bool starts_word(char letter) {
  const auto code = static_cast<unsigned char>(letter);
  return std::isalpha(code) != 0 || letter == '_' || code >= 0x80;
}

bool continues_word(char letter) {
  return starts_word(letter) || (letter >= '0' && letter <= '9') || letter == '$';
}

void skip_spaces(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
}

// Removes one identifier from the front of `text`. Empty if none is there.
std::string take_identifier(std::string_view& text) {
  std::string name;
  if (!text.empty() && starts_word(text.front())) {
    name =
        to_lower_case({text.begin(), std::find_if_not(text.begin(), text.end(), continues_word)});
    text.remove_prefix(name.size());
    return name;
  }
  while (text.starts_with('"')) {
    const std::size_t end = text.find('"', 1);
    if (end == std::string_view::npos) {
      return {};
    }
    name += text.substr(1, end - 1);
    text.remove_prefix(end + 1);
    name += text.starts_with('"') ? "\"" : "";
  }
  return name;
}

std::size_t compute_edit_distance(std::string_view left, std::string_view right) {
  std::vector<std::size_t> costs(right.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const char letter : left) {
    std::size_t diagonal = costs[0]++;
    for (std::size_t i = 1; i < costs.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == right[i - 1] ? 0 : 1);
      diagonal = costs[i];
      costs[i] = std::min({replaced, costs[i] + 1, costs[i - 1] + 1});
    }
  }
  return costs.back();
}

}  // namespace

std::string to_lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return lower;
}

std::optional<std::vector<std::string>> parse_sql_name(std::string_view text) {
  std::vector<std::string> parts;
  while (true) {
    skip_spaces(text);
    parts.push_back(take_identifier(text));
    skip_spaces(text);
    if (parts.back().empty() || (!text.empty() && text.front() != '.')) {
      return std::nullopt;
    }
    if (text.empty()) {
      return parts;
    }
    text.remove_prefix(1);
  }
}

std::string find_nearest_name(std::string_view typed, const std::vector<std::string>& candidates) {
  const std::string expected = to_lower_case(typed.substr(0, kMaxCompared));
  std::string nearest;
  std::size_t least = std::string::npos;
  for (const std::string& candidate : candidates) {
    if (const std::size_t edits = compute_edit_distance(expected, to_lower_case(candidate));
        edits < least) {
      least = edits;
      nearest = candidate;
    }
  }
  return nearest;
}

std::string format_yaml_scalar(const std::string& text) {
  YAML::Emitter emitter;
  emitter << YAML::Flow << YAML::BeginSeq;
  if (text.contains("\u00A0")) {
    emitter << YAML::DoubleQuoted;  // escapes it, as the loader requires
  } else if (text.contains('"')) {
    emitter << YAML::SingleQuoted;
  }
  emitter << text << YAML::EndSeq;
  return {emitter.c_str() + 1, emitter.size() - 2};
}

}  // namespace pgreshard

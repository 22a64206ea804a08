#include "planner/init/inflection.hpp"

#include <cctype>

#include "core/util/spelling.hpp"

namespace pgreshard {

std::string to_snake_case(std::string_view name) {
  std::string words;
  unsigned char previous = '_';
  for (const char letter : name) {
    const auto code = static_cast<unsigned char>(letter);
    const bool separator = letter == ':' || letter == '\\' || letter == '.' || letter == ' ';
    if ((separator && !words.ends_with('_')) ||
        (std::isupper(code) != 0 && (std::islower(previous) != 0 || std::isdigit(previous) != 0))) {
      words += '_';
    }
    words.append(separator ? 0 : 1, letter);
    previous = code;
  }
  return to_lower_case(words);
}

std::vector<std::string> guess_table_names(std::string_view thing) {
  const std::string word = to_snake_case(thing);
  std::vector<std::string> names{word + "s", word + "es", word};
  if (word.ends_with('y')) {
    names.push_back(word.substr(0, word.size() - 1) + "ies");
  }
  if (word == "person") {
    names.emplace_back("people");
  }
  return names;
}

std::string strip_suffix(std::string_view column, std::string_view suffix) {
  const std::string words = to_snake_case(column);
  const std::string ending = "_" + std::string(suffix);
  return words.ends_with(ending) ? words.substr(0, words.size() - ending.size()) : "";
}

}  // namespace pgreshard

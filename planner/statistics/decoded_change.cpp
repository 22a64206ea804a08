#include "planner/statistics/decoded_change.hpp"

#include <algorithm>

namespace pgreshard {
namespace {

class LineReader {
 public:
  explicit LineReader(std::string_view line) : rest_(line) {}

  bool skip(std::string_view expected) {
    const bool found = rest_.starts_with(expected);
    rest_.remove_prefix(found ? expected.size() : 0);
    return found;
  }

  bool skip_past(std::string_view end) {
    rest_.remove_prefix(std::min(rest_.find(end), rest_.size()));
    return skip(end);
  }

  std::string name() { return skip("\"") ? quoted("\"").value_or("") : word(".:["); }

  std::optional<std::string> value() {
    if (skip("'") || skip("B'")) {
      return quoted("'");
    }
    const std::string bare = word(" ");
    return bare.empty() || bare == "null" || bare == "unchanged-toast-datum" ? std::nullopt
                                                                             : std::optional(bare);
  }

 private:
  std::string word(std::string_view ends) {
    std::string text(rest_.substr(0, rest_.find_first_of(ends)));
    rest_.remove_prefix(text.size());
    return text;
  }

  std::optional<std::string> quoted(std::string_view quote) {
    for (std::string text = word(quote); skip(quote); text += std::string(quote) + word(quote)) {
      if (!skip(quote)) {
        return text;
      }
    }
    return std::nullopt;
  }

  std::string_view rest_;
};

}  // namespace

std::optional<DecodedChange> decode_change(std::string_view line) {
  LineReader reader(line);
  if (!reader.skip("table ")) {
    return std::nullopt;
  }
  DecodedChange change;
  change.table.schema = reader.name();
  reader.skip(".");
  change.table.name = reader.name();
  if (!reader.skip(": INSERT:") && !reader.skip(": UPDATE:") && !reader.skip(": DELETE:")) {
    return std::nullopt;
  }
  reader.skip(" old-key:");
  while (reader.skip(" new-tuple: ") || reader.skip(" ")) {
    std::string column = reader.name();
    if (!reader.skip_past("]:")) {
      break;
    }
    if (std::optional<std::string> value = reader.value()) {
      change.values.emplace_back(std::move(column), std::move(*value));
    }
  }
  return change;
}

}  // namespace pgreshard

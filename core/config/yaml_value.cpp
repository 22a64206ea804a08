#include "core/config/yaml_value.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <optional>

#include "core/util/errors.hpp"
#include "core/util/spelling.hpp"

namespace pgreshard {
namespace {

using UnitTable = std::map<std::string, double>;

constexpr std::size_t kMaxQuote = 130;
constexpr double kMaxMilliseconds = 100 * 365 * 86'400'000.0;
constexpr double kMaxBytes = 0x1p62;

UnitTable get_time_units() {
  return {{"ms", 1},       {"s", 1000},      {"sec", 1000},    {"m", 60'000},
          {"min", 60'000}, {"h", 3'600'000}, {"d", 86'400'000}};
}

UnitTable get_byte_units() {
  UnitTable units{{"b", 1}};
  double size = 1;
  for (const std::string prefix : {"k", "m", "g", "t", "p"}) {
    size *= kKilobyte;
    units[prefix + "b"] = units[prefix + "ib"] = size;
  }
  return units;
}

// Removes the longest run of `letters`, and the spaces after it, from the front of `text`.
std::string_view take_run(std::string_view& text, std::string_view letters) {
  const std::string_view run = text.substr(0, text.find_first_not_of(letters));
  text.remove_prefix(std::min(text.find_first_not_of(' ', run.size()), text.size()));
  return run;
}

template <typename Number>
std::optional<Number> parse_whole(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value)
                                                                  : std::nullopt;
}

// The sum of one or more amounts, each with its unit.
std::optional<double> parse_quantity(std::string_view written, const UnitTable& units) {
  const std::string lower = to_lower_case(written);
  std::string_view text = lower;
  double sum = 0;
  do {
    const auto amount = parse_whole<double>(take_run(text, "0123456789."));
    const auto unit = units.find(std::string(take_run(text, "abcdefghijklmnopqrstuvwxyz")));
    if (!amount || unit == units.end()) {
      return std::nullopt;
    }
    sum += *amount * unit->second;
  } while (!text.empty());
  return sum;
}

}  // namespace

std::string quote_unless_secret(std::string_view text) {
  const bool harmless = text.size() <= kMaxQuote &&
                        text.find_first_of("=@") == std::string_view::npos &&
                        !text.contains("://") &&
                        std::ranges::none_of(text, [](unsigned char code) { return code < ' '; });
  return harmless ? fmt::format("\"{}\"", text) : "(not shown)";
}

YamlValue YamlValue::from_option(const std::string& name, const std::string& text) {
  YamlValue value;
  value.kind_ = Kind::text;
  value.where_ = name;
  value.text_ = text;
  return value;
}

void YamlValue::fail(std::string_view cause) const {
  throw UsageError(fmt::format("{}: {}{}{}", where_, path_, path_.empty() ? "" : ": ", cause));
}

void YamlValue::reject(std::string_view expected) const {
  const std::map<Kind, std::string> found{{Kind::nothing, "nothing"},
                                          {Kind::text, quote_unless_secret(text_)},
                                          {Kind::list, "a list"},
                                          {Kind::map, "keys and values"}};
  fail(fmt::format("expected {}, but found {}", expected, found.at(kind_)));
}

const std::vector<YamlValue>& YamlValue::entries() const {
  if (kind_ != Kind::map && kind_ != Kind::nothing) {
    reject("keys and values (\"key: value\", with a space after the colon)");
  }
  return children_;
}

void YamlValue::allow_keys(const std::vector<std::string>& keys) const {
  for (const YamlValue& entry : entries()) {
    if (std::ranges::contains(keys, entry.key_)) {
      continue;
    }
    // Inside braces, a comma in an unquoted password makes a key of the rest of it.
    const bool may_be_secret = find("url") != nullptr || find("admin") != nullptr;
    throw UsageError(fmt::format(
        "{}: unknown key {}{}{}; did you mean \"{}\"? The valid keys are {}", entry.where_,
        may_be_secret && entry.kind_ == Kind::nothing ? "(not shown)"
                                                      : quote_unless_secret(entry.key_),
        path_.empty() ? "" : " in ", path_, find_nearest_name(entry.key_, keys),
        fmt::join(keys, ", ")));
  }
}

const YamlValue* YamlValue::find(std::string_view key) const {
  const auto found =
      std::ranges::find_if(entries(), [&](const YamlValue& entry) { return entry.key_ == key; });
  return found == children_.end() ? nullptr : &*found;
}

const YamlValue& YamlValue::required(std::string_view key) const {
  const YamlValue* found = find(key);
  if (found == nullptr) {
    fail(fmt::format("the key \"{}\" is missing", key));
  }
  return *found;
}

std::vector<YamlValue> YamlValue::items() const {
  return kind_ == Kind::list || kind_ == Kind::nothing ? children_ : std::vector{*this};
}

const std::string& YamlValue::text() const {
  if (kind_ != Kind::text) {
    reject(kind_ == Kind::map ? "text (in quotes, if it starts with a brace)" : "a single value");
  }
  return text_;
}

std::vector<std::string> YamlValue::to_strings() const {
  std::vector<std::string> result;
  for (const YamlValue& item : items()) {
    result.push_back(item.text());
  }
  return result;
}

const std::string& YamlValue::one_of(const std::vector<std::string>& choices) const {
  if (!std::ranges::contains(choices, text())) {
    fail(fmt::format("unknown value {}; did you mean \"{}\"? The valid values are {}",
                     quote_unless_secret(text_), find_nearest_name(text_, choices),
                     fmt::join(choices, ", ")));
  }
  return text_;
}

std::int64_t YamlValue::integer(std::int64_t least, std::int64_t most) const {
  const auto value = parse_whole<std::int64_t>(text_);
  if (!value || *value < least || *value > most) {
    reject(fmt::format("a whole number from {} to {}", least, most));
  }
  return *value;
}

double YamlValue::number() const {
  const auto value = parse_whole<double>(text_);
  if (!value || !std::isfinite(*value) || *value < 0) {
    reject("a number that is not negative, such as 2 or 0.5");
  }
  return *value;
}

Duration YamlValue::duration() const {
  const auto value = text_ == "0" ? 0 : parse_quantity(text_, get_time_units());
  if (!value || *value > kMaxMilliseconds) {
    reject("a time with a unit (ms, s, m, h or d), such as 500ms or 24h");
  }
  return Duration(std::llround(*value));
}

Duration YamlValue::period() const {
  if (duration() == Duration::zero()) {
    fail("expected a time of at least 1ms");
  }
  return duration();
}

std::int64_t YamlValue::parse_bytes(std::string_view text, std::string_view expected) const {
  const auto value = parse_quantity(text, get_byte_units());
  if (!value || *value < 1 || *value > kMaxBytes) {
    reject(expected);
  }
  return std::llround(*value);
}

std::int64_t YamlValue::bytes() const {
  return parse_bytes(text_, "a size above zero with a unit (B, kB, MB, GB or TB), such as 20GB");
}

std::int64_t YamlValue::bytes_per_second() const {
  const std::string_view text = text_;
  return parse_bytes(text.ends_with("/s") ? text.substr(0, text.size() - 2) : text,
                     "a rate above zero, such as 200MB/s");
}

}  // namespace pgreshard

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/util/units.hpp"

namespace pgreshard {

// A node of a hand-written YAML file. An accessor that finds another type or an invalid value
// throws UsageError with the file, the line and the cause. No message quotes a possible connection
// string.
class YamlValue {
 public:
  // Expands aliases and merge keys, within limits on size and nesting. Refuses repeated keys.
  static YamlValue load(const std::string& path);
  // The two steps of load().
  static std::string read_text(const std::string& path);
  static YamlValue parse(const std::string& path, const std::string& text);
  // A value from the command line, to be read as the file's are. Errors start with `name`.
  static YamlValue from_option(const std::string& name, const std::string& text);

  [[nodiscard]] const std::string& key() const { return key_; }      // under which its map has it
  [[nodiscard]] const std::string& where() const { return where_; }  // "pgreshard.yaml:12"
  [[nodiscard]] bool is_map() const { return kind_ == Kind::map; }
  [[nodiscard]] bool is_text() const { return kind_ == Kind::text; }
  [[noreturn]] void fail(std::string_view cause) const;

  // Of a map, in the file's order. A key with nothing after it is an empty map.
  [[nodiscard]] const std::vector<YamlValue>& entries() const;
  void allow_keys(const std::vector<std::string>& keys) const;
  [[nodiscard]] const YamlValue* find(std::string_view key) const;
  [[nodiscard]] const YamlValue& required(std::string_view key) const;

  // Of a list. A single value is a list of one, and nothing is an empty list.
  [[nodiscard]] std::vector<YamlValue> items() const;

  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] std::vector<std::string> to_strings() const;
  [[nodiscard]] const std::string& one_of(const std::vector<std::string>& choices) const;
  [[nodiscard]] std::int64_t integer(std::int64_t least, std::int64_t most) const;
  [[nodiscard]] double number() const;                  // not negative
  [[nodiscard]] Duration duration() const;              // "250ms", "1h 30m"
  [[nodiscard]] Duration period() const;                // a duration of more than none
  [[nodiscard]] std::int64_t bytes() const;             // "1.5GB"; more than none
  [[nodiscard]] std::int64_t bytes_per_second() const;  // "200MB/s"

 private:
  friend class YamlLoader;
  enum class Kind { nothing, text, list, map };

  [[noreturn]] void reject(std::string_view expected) const;
  [[nodiscard]] std::int64_t parse_bytes(std::string_view text, std::string_view expected) const;

  Kind kind_ = Kind::nothing;
  std::string key_;
  std::string path_;  // "move.hold"
  std::string where_;
  std::string text_;
  std::vector<YamlValue> children_;
};

// The text in quotes, or a stand-in if it could be a part of a connection string.
std::string quote_unless_secret(std::string_view text);

}  // namespace pgreshard

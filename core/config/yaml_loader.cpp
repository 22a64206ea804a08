#include <fmt/format.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/yaml.h>

#include <boost/algorithm/string/replace.hpp>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <map>
#include <optional>
#include <ranges>

#include "core/config/yaml_limits.hpp"
#include "core/config/yaml_value.hpp"
#include "core/util/errors.hpp"

namespace pgreshard {
namespace {

// Room for a plan of 100,000 tenants, but not for aliases that multiply.
constexpr std::int64_t kMaxExpansion = 256 * kMegabyte;
constexpr int kDeepestNesting = 16;

// YAML takes U+00A0 for a letter, and an editor shows it as a space. Before parsing, each becomes
// the noncharacter U+FDD0, so that one in a comment, or written as an escape, is no error.
constexpr std::string_view kNonBreakingSpace = "\u00A0";
constexpr std::string_view kNonBreakingSpaceMarker = "\uFDD0";

std::string read_bounded(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  std::string block(64 * kKilobyte, '\0');
  while (file && std::ssize(text) <= kMaxYamlFileBytes) {
    file.read(block.data(), std::ssize(block));
    text.append(block, 0, static_cast<std::size_t>(file.gcount()));
  }
  if (std::ssize(text) > kMaxYamlFileBytes) {
    throw UsageError(fmt::format("{} is larger than {}", path, format_bytes(kMaxYamlFileBytes)));
  }
  if (!file.eof()) {
    throw UsageError(fmt::format("cannot read {}: {}", path, std::strerror(errno)));
  }
  return text;
}

// YAML ends a line at a lone carriage return, but yaml-cpp lets a comment run on past it.
std::string normalize_line_endings(std::string text) {
  const bool utf16 = text.contains('\0');
  for (std::size_t i = 0; i < text.size() && !utf16; ++i) {
    if (text[i] == '\r' && text[i + 1] != '\n') {
      text[i] = '\n';
    }
  }
  return text;
}

}  // namespace

// Copies yaml-cpp's graph, in which aliases may form cycles, into a bounded tree.
class YamlLoader {
 public:
  explicit YamlLoader(std::string file) : file_(std::move(file)) {}

  YamlValue load(const std::string& text) {
    text_ = normalize_line_endings(text);
    if (!text_.contains('\0')) {
      boost::replace_all(text_, kNonBreakingSpace, kNonBreakingSpaceMarker);
    }
    YamlValue root;
    root.where_ = file_ + ":1";
    for (const YAML::Node& document : parse()) {
      if (!document.IsNull() && root.kind_ != YamlValue::Kind::nothing) {
        throw UsageError(where(document.Mark()) + ": a second YAML document; the file takes one");
      }
      fill(root, document, 0);
    }
    return root;
  }

 private:
  [[nodiscard]] std::string where(const YAML::Mark& mark) const {
    return fmt::format("{}:{}", file_, mark.line + 1);
  }

  [[noreturn]] void reject_non_breaking_space(int line_index) const {
    throw UsageError(fmt::format(
        "{}:{}: has a non-breaking space (U+00A0); replace it with an ordinary space, or write "
        "\\u00A0 inside double quotes where it is meant",
        file_, line_index + 1));
  }

  // The index of the first line from `first_index` on that has one outside a comment.
  [[nodiscard]] std::optional<int> find_non_breaking_space(int first_index) const {
    int index = 0;
    for (const auto range : std::views::split(text_, '\n')) {
      const std::string_view line(range);
      if (index >= first_index && !line.starts_with('#') &&
          line.substr(0, line.find(" #")).contains(kNonBreakingSpaceMarker)) {
        return index;
      }
      ++index;
    }
    return std::nullopt;
  }

  // A file in UTF-16 has no markers, but a plain scalar (tag "?") cannot hold an escape.
  void require_no_non_breaking_space(const YAML::Node& node) const {
    if (node.Scalar().contains(kNonBreakingSpaceMarker) ||
        (node.Tag() == "?" && node.Scalar().contains(kNonBreakingSpace))) {
      reject_non_breaking_space(
          find_non_breaking_space(node.Mark().line).value_or(node.Mark().line));
    }
  }

  // The library's own messages for these name no cause.
  void reject_pasted_line(const YAML::Mark& mark) const {
    auto lines = std::views::split(text_, '\n') | std::views::drop(std::max(mark.line, 0));
    const std::string_view line = lines.empty() ? "" : std::string_view(lines.front());
    if (line.starts_with("```")) {
      throw UsageError(where(mark) + ": has a Markdown code fence (```); remove that line");
    }
    if (line.substr(0, line.find_first_not_of(" \t")).contains('\t')) {
      throw UsageError(where(mark) + ": is indented with a tab; indent with spaces");
    }
  }

  [[nodiscard]] std::vector<YAML::Node> parse() const {
    try {
      require_loadable_yaml(text_);
      return YAML::LoadAll(text_);
    } catch (const YAML::DeepRecursion& error) {
      throw UsageError(where(error.mark) + ": nested too deeply");
    } catch (const YAML::Exception& error) {
      if (const auto index = find_non_breaking_space(0)) {
        reject_non_breaking_space(*index);
      }
      reject_pasted_line(error.mark);
      // What follows a colon in the library's message is text from the file.
      throw UsageError(fmt::format(
          "{}: not valid YAML ({}); indent with spaces, and quote values that hold punctuation",
          where(error.mark), error.msg.substr(0, error.msg.find(':'))));
    }
  }

  void fill(YamlValue& value, const YAML::Node& node, int depth) {
    expansion_ += static_cast<std::int64_t>(sizeof(YamlValue) + value.key_.size() +
                                            value.path_.size() + node.Scalar().size());
    if (depth > kDeepestNesting || expansion_ > kMaxExpansion) {
      throw UsageError(value.where_ + ": nested too deeply, or aliases expand too far");
    }
    if (node.IsScalar()) {
      require_no_non_breaking_space(node);
      value.kind_ = YamlValue::Kind::text;
      value.text_ = node.Scalar();
      if (value.text_.contains('\0')) {
        value.fail("holds a zero byte");
      }
    } else if (node.IsSequence()) {
      value.kind_ = YamlValue::Kind::list;
      for (const YAML::Node& item : node) {
        YamlValue& child = value.children_.emplace_back();
        child.path_ = value.path_;
        child.where_ = item.IsNull() ? value.where_ : where(item.Mark());
        fill(child, item, depth + 1);
      }
    } else if (node.IsMap()) {
      value.kind_ = YamlValue::Kind::map;
      fill_map(value, node, depth);
    }
  }

  void fill_map(YamlValue& map, const YAML::Node& node, int depth) {
    std::map<std::string, std::string> seen;
    std::vector<YamlValue> merged;
    for (const auto& entry : node) {
      require_no_non_breaking_space(entry.first);
      YamlValue child;
      child.key_ = entry.first.Scalar();
      child.where_ = where(entry.first.Mark());
      child.path_ = map.path_;
      if (!entry.first.IsScalar() || child.key_.contains('\0')) {
        child.fail("a key must be text; put it in quotes");
      }
      if (const auto [first, fresh] = seen.emplace(child.key_, child.where_); !fresh) {
        child.fail(fmt::format("the key {} is repeated; it is first at {}",
                               quote_unless_secret(child.key_), first->second));
      }
      if (quote_unless_secret(child.key_).starts_with('"')) {
        child.path_ += (map.path_.empty() ? "" : ".") + child.key_;
      }
      fill(child, entry.second, depth + 1);
      if (child.key_ == "<<") {
        merged = child.items();
      } else {
        map.children_.push_back(std::move(child));
      }
    }
    for (const YamlValue& source : merged) {
      for (const YamlValue& child : source.entries()) {
        if (seen.emplace(child.key_, child.where_).second) {
          map.children_.push_back(child);
        }
      }
    }
  }

  std::string file_;
  std::string text_;  // as it is parsed
  std::int64_t expansion_ = 0;
};

YamlValue YamlValue::load(const std::string& path) {
  return parse(path, read_text(path));
}

std::string YamlValue::read_text(const std::string& path) {
  return read_bounded(path);
}

YamlValue YamlValue::parse(const std::string& path, const std::string& text) {
  return YamlLoader(path).load(text);
}

}  // namespace pgreshard

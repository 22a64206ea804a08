#include "core/config/pooler_options.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <regex>

#include "core/util/errors.hpp"

namespace pgreshard {

std::optional<PoolerOptions> parse_pooler_options(std::string_view text) {
  // std::regex recurses for each character.
  constexpr std::size_t kMaxLength = 4096;
  static const std::regex pair(R"( *(\w+) *= *(?:'((?:[^'\r\n]|'')+)'|([^\s']\S*))(?: +|$))");
  if (text.size() > kMaxLength) {
    return std::nullopt;
  }
  PoolerOptions options;
  for (std::cmatch match; !text.empty(); text.remove_prefix(match.length())) {
    if (!std::regex_search(text.begin(), text.end(), match, pair,
                           std::regex_constants::match_continuous)) {
      return std::nullopt;
    }
    options[match[1]] =
        match[2].matched ? boost::replace_all_copy(match[2].str(), "''", "'") : match[3].str();
  }
  return options;
}

std::string format_pooler_options(const PoolerOptions& options) {
  std::string text;
  for (const auto& [name, value] : options) {
    if (value.find_first_of("\r\n") != std::string::npos) {
      throw UsageError(fmt::format("PgBouncer cannot take a {} that holds a line break", name));
    }
    if (!value.empty()) {
      text += fmt::format("{}{}='{}'", text.empty() ? "" : " ", name,
                          boost::replace_all_copy(value, "'", "''"));
    }
  }
  return text;
}

PoolerOptions read_pooler_options(const YamlValue& value) {
  const std::optional<PoolerOptions> options = parse_pooler_options(value.text());
  if (!options) {
    value.fail("expected name=value pairs on one line, as in \"auth_user=pgbouncer pool_size=5\"");
  }
  if (options->contains("host") || options->contains("port") || options->contains("dbname")) {
    value.fail("host, port and dbname belong in shards.NAME.pooler_target");
  }
  if (options->contains("password")) {
    value.fail("the alias file is world-readable; put the password in PgBouncer's auth_file");
  }
  return *options;
}

}  // namespace pgreshard

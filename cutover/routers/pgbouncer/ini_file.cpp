#include "cutover/routers/pgbouncer/ini_file.hpp"

#include <boost/algorithm/string/trim.hpp>
#include <fstream>

#include "core/config/pooler_options.hpp"

namespace pgreshard {
namespace {

struct IniScan {
  std::filesystem::path directory;  // of relative includes
  std::filesystem::path alias_file;
  bool includes_alias_file = false;
  IniFile result;
};

// Each key and parameter below is valid in one section only, so sections need no tracking.
void scan_ini_entry(const std::string& key, const std::string& value, IniFile& result) {
  const std::optional<PoolerOptions> options = parse_pooler_options(value);
  if (key == "*") {
    result.wildcard_options = options;
  } else if (options && options->contains("max_user_connections") &&
             options->at("max_user_connections") != "0") {
    result.has_user_connection_limit = true;
  }
}

void scan_ini_file(const std::filesystem::path& path, int depth, IniScan& scan) {
  constexpr int kMaxIncludeDepth = 10;  // as in PgBouncer
  constexpr std::string_view kInclude = "%include";
  if (std::error_code ignored; std::filesystem::equivalent(path, scan.alias_file, ignored)) {
    scan.includes_alias_file = true;
    return;
  }
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    boost::trim(line);
    if (line.starts_with(kInclude) && depth < kMaxIncludeDepth) {
      scan_ini_file(scan.directory / boost::trim_copy(line.substr(kInclude.size())), depth + 1,
                    scan);
    } else if (const std::size_t equals = line.find('=');
               equals != std::string::npos && line.find_first_of(";#") != 0) {
      scan_ini_entry(boost::trim_copy(line.substr(0, equals)),
                     boost::trim_copy(line.substr(equals + 1)), scan.result);
    }
  }
}

}  // namespace

IniFile read_ini_file(const std::filesystem::path& ini_file,
                      const std::filesystem::path& alias_file) {
  const std::filesystem::path path = alias_file.parent_path() / ini_file;
  IniScan scan{.directory = path.parent_path(), .alias_file = alias_file};
  scan_ini_file(path, 0, scan);
  return scan.includes_alias_file ? scan.result : IniFile{};
}

}  // namespace pgreshard

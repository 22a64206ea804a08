#include "core/util/system/replace_file.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <memory>
#include <sstream>

namespace pgreshard {

std::string read_file_text(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

void replace_file(const std::filesystem::path& path, const std::string& text) {
  constexpr mode_t kReadableByAll = 0644;
  const std::string draft = fmt::format("{}.{}.new", path.string(), getpid());
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(draft.c_str(), "we"), std::fclose);
  if (!file || fchmod(fileno(file.get()), kReadableByAll) != 0 ||
      std::fputs(text.c_str(), file.get()) < 0 || std::fflush(file.get()) != 0 ||
      fsync(fileno(file.get())) != 0 || std::rename(draft.c_str(), path.c_str()) != 0) {
    const int cause = errno;
    std::remove(draft.c_str());
    throw std::system_error(cause, std::generic_category(), "cannot write " + path.string());
  }
}

}  // namespace pgreshard

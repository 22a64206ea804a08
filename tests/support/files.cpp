#include "tests/support/files.hpp"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <sstream>
#include <system_error>

namespace pgreshard::test {
namespace {

namespace fs = std::filesystem;

fs::path create_temp_root() {
  std::string root = fs::temp_directory_path() / "pgreshard-test-XXXXXX";
  if (mkdtemp(root.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), root);
  }
  fs::permissions(root, fs::perms::group_exec | fs::perms::others_exec, fs::perm_options::add);

  // The cleanup process's input closes when this process ends. It tries twice, because after a kill
  // the servers are still stopping.
  setenv("PGRESHARD_TEST_SCRATCH", root.c_str(), 1);
  static const std::unique_ptr<FILE, int (*)(FILE*)> cleanup_process(
      // NOLINTNEXTLINE(bugprone-command-processor): the cleanup process is a line of shell.
      popen(R"(trap '' HUP INT TERM; exec >/dev/null 2>&1; read -r _
               rm -rf "$PGRESHARD_TEST_SCRATCH" || { sleep 2; rm -rf "$PGRESHARD_TEST_SCRATCH"; })",
            "we"),
      pclose);
  return root;
}

}  // namespace

fs::path create_temp_directory() {
  static const fs::path root = create_temp_root();
  static std::atomic<int> count;
  fs::path directory = root / std::to_string(++count);
  fs::create_directory(directory);
  return directory;
}

fs::path get_source_path(std::string_view relative) {
  return fs::path(PGRESHARD_SOURCE_DIR) / relative;
}

fs::path get_build_directory() {
  return fs::read_symlink("/proc/self/exe").parent_path();
}

std::string read_file(const fs::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

void write_file(const fs::path& path, std::string_view text) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << text).flush()) throw std::runtime_error("cannot write " + path.string());
}

}  // namespace pgreshard::test

#include "tests/support/initdb_template.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <bitset>
#include <mutex>

#include "tests/support/files.hpp"
#include "tests/support/process.hpp"

namespace pgreshard::test {
namespace {

std::mutex template_mutex;
std::bitset<64> templates_in_use;

}  // namespace

InitdbTemplate::InitdbTemplate() {
  const std::scoped_lock lock(template_mutex);
  while (templates_in_use.test(index_)) ++index_;
  templates_in_use.set(index_);
}

InitdbTemplate::~InitdbTemplate() {
  const std::scoped_lock lock(template_mutex);
  templates_in_use.reset(index_);
}

void InitdbTemplate::create_data_directory(const std::filesystem::path& server_directory) const {
  namespace fs = std::filesystem;
  const fs::path initdb = fs::canonical(server_directory / "bin/initdb");
  const fs::path archive =
      get_build_directory() / "initdb-templates" /
      fmt::format("{:x}-{}-{}.tar", fs::hash_value(initdb),
                  fs::last_write_time(initdb).time_since_epoch().count(), index_);
  if (fs::exists(archive)) {
    run_checked({.command = {"tar", "-xf", archive}, .directory = server_directory});
    return;
  }
  run_checked({.command = {initdb, "--pgdata=data", "--username=postgres", "--auth=trust",
                           "--no-sync", "--encoding=UTF8", "--locale=C.UTF-8"},
               .directory = server_directory,
               .unprivileged = true});
  // Other test processes may read `archive` at any time, so it appears by a rename.
  const std::string partial = fmt::format("{}.{}", archive.string(), getpid());
  fs::create_directories(archive.parent_path());
  run_checked({.command = {"tar", "-cf", partial, "data"}, .directory = server_directory});
  fs::rename(partial, archive);
}

}  // namespace pgreshard::test

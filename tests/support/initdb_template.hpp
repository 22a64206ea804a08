#pragma once

#include <cstddef>
#include <filesystem>

namespace pgreshard::test {

/// Exclusive use, within this process, of a cached result of `initdb`; copying it is much faster
/// than running `initdb`. Each template has its own system identifier, so servers that run at the
/// same time never share one.
class InitdbTemplate {
 public:
  InitdbTemplate();
  ~InitdbTemplate();
  InitdbTemplate(const InitdbTemplate&) = delete;
  InitdbTemplate& operator=(const InitdbTemplate&) = delete;

  /// Creates `server_directory`/data for the release in `server_directory`/bin.
  void create_data_directory(const std::filesystem::path& server_directory) const;

 private:
  std::size_t index_ = 0;
};

}  // namespace pgreshard::test

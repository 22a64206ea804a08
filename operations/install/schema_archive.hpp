#pragma once

#include <functional>
#include <string>

#include "core/config/config.hpp"
#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// A schema-only pg_dump of a shard, in a temporary directory. It lacks schema pgreshard, ignored
// tables, publications, subscriptions and tablespaces.
class SchemaArchive {
 public:
  // `session` is connected to `shard`, which proves that it is no connection pooler.
  SchemaArchive(const Endpoint& shard, Session& session, const TenancyConfig& tenancy,
                const std::string& encoding);

  // `filter` takes the output of pg_restore --list, and returns the lines to keep.
  void filter_entries(const std::function<std::string(const std::string&)>& filter);

  // The script of the kept entries, with no psql commands. Precondition: filter_entries() has run.
  [[nodiscard]] std::string read_script(const CommandLine& restore_options) const;

 private:
  class TemporaryDirectory {
   public:
    TemporaryDirectory();
    ~TemporaryDirectory();
    TemporaryDirectory(const TemporaryDirectory&) = delete;
    TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;

    [[nodiscard]] std::string get_file_path(std::string_view name) const;

   private:
    std::string path_;
  };

  TemporaryDirectory directory_;
  std::string archive_path_ = directory_.get_file_path("schema.dump");
  std::string list_path_ = directory_.get_file_path("entries");
};

}  // namespace pgreshard

#include "operations/install/schema_archive.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/erase.hpp>
#include <cstdlib>
#include <fstream>

#include "core/postgres/connection/connection_string.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/replace_file.hpp"
#include "core/util/system/subprocess.hpp"
#include "operations/sql/dumped_relations.hpp"

namespace pgreshard {
namespace {

constexpr std::chrono::hours kDumpTimeout{1};

// pg_dump locks every table that it dumps, which takes a right on it.
CommandLine list_ignore_options(Session& shard, const TenancyConfig& tenancy) {
  CommandLine options;
  for (const Row row : shard.run("SELECT nspname FROM pg_namespace")) {
    if (tenancy.is_ignored_schema(row.text(0))) {
      options.push_back("--exclude-schema=" + quote_name(row.view(0)));
    }
  }
  for (const Row row : shard.run(std::string(sql::dumped_relations))) {
    if (!tenancy.is_ignored_schema(row.text(0)) && tenancy.is_ignored({row.text(2), row.text(3)})) {
      options.push_back("--exclude-table=" + QualifiedName{row.text(0), row.text(1)}.quoted());
    }
  }
  return options;
}

void run_pg_dump(const Endpoint& shard, const std::string& encoding, const std::string& archive,
                 const CommandLine& more_options) {
  ConnectionOptions options = get_connection_options(shard, "pgreshard pg_dump");
  Environment environment = get_environment_without_secrets();
  // Anybody can read a process's arguments, but not its environment.
  if (options.contains("password")) {
    environment["PGPASSWORD"] = options["password"];
  } else if (const char* password = std::getenv("PGPASSWORD")) {
    environment["PGPASSWORD"] = password;
  }
  options.erase("password");
  options.erase("sslpassword");
  CommandLine command{"pg_dump",
                      "--schema-only",
                      "--format=custom",
                      "--exclude-schema=pgreshard",
                      "--no-publications",
                      "--no-subscriptions",
                      "--no-tablespaces",
                      "--no-password",
                      "--lock-wait-timeout=60s",
                      "--encoding=" + encoding,
                      "--file=" + archive,
                      "--dbname=" + format_connection_string(options)};
  command.append_range(more_options);
  run_external(command, environment, kDumpTimeout);
}

// A script from pg_restore is meant for psql, and for a server as new as itself.
std::string strip_psql_commands(std::string script) {
  for (const std::size_t start : {script.rfind("\n\\unrestrict "), script.find("\n\\restrict ")}) {
    if (start != std::string::npos) {
      script.erase(start, script.find('\n', start + 1) - start);
    }
  }
  boost::erase_first(script, "SET transaction_timeout = 0;");
  return script;
}

}  // namespace

SchemaArchive::TemporaryDirectory::TemporaryDirectory()
    : path_(std::filesystem::temp_directory_path() / "pgreshard-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), "cannot create " + path_);
  }
}

SchemaArchive::TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string SchemaArchive::TemporaryDirectory::get_file_path(std::string_view name) const {
  return fmt::format("{}/{}", path_, name);
}

SchemaArchive::SchemaArchive(const Endpoint& shard, Session& session, const TenancyConfig& tenancy,
                             const std::string& encoding) {
  run_pg_dump(shard, encoding, archive_path_, list_ignore_options(session, tenancy));
}

void SchemaArchive::filter_entries(const std::function<std::string(const std::string&)>& filter) {
  run_external({"pg_restore", "--list", "--file=" + list_path_, archive_path_},
               get_environment_without_secrets(), kDumpTimeout);
  const std::string entries = filter(read_file_text(list_path_));
  std::ofstream(list_path_) << entries << '\n';
}

std::string SchemaArchive::read_script(const CommandLine& restore_options) const {
  const std::string script_path = directory_.get_file_path("schema.sql");
  CommandLine command{"pg_restore", "--no-tablespaces", "--use-list=" + list_path_,
                      "--file=" + script_path};
  command.append_range(restore_options);
  command.push_back(archive_path_);
  run_external(command, get_environment_without_secrets(), kDumpTimeout);
  return strip_psql_commands(read_file_text(script_path));
}

}  // namespace pgreshard

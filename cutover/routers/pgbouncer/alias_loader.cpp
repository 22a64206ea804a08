#include "cutover/routers/pgbouncer/alias_loader.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "core/util/system/replace_file.hpp"
#include "core/util/system/subprocess.hpp"

namespace pgreshard {

AliasLoader::AliasLoader(const Config& config, const PgBouncerConfig& pooler,
                         PoolerConsole& console)
    : config_(config),
      pooler_(pooler),
      console_(console),
      // Several poolers may share one file.
      staged_path_(fmt::format("{}.{}.staged", pooler.file, &pooler - config.pgbouncers.data())) {}

void AliasLoader::load(const AliasFile& file, bool always_publish) {
  remove_staged_file();
  const std::string previous = read_file_text(pooler_.file);
  const bool is_loaded = find_differences(file, console_.read_databases()).empty();
  if (!is_loaded || previous != file.text || always_publish) {
    write_and_publish(file.text);
  }
  try {
    if (!is_loaded) {
      reload(file);
    }
  } catch (const PermanentError&) {
    // New options may be the cause, and PgBouncer cannot start with a file that it rejects.
    if (!previous.starts_with(file.pool_lines)) {
      write_and_publish(previous);
      console_.run("RELOAD");
    }
    throw;
  }
}

void AliasLoader::stage(AliasFile file) {
  staged_ = std::move(file);
  if (pooler_.publish.empty()) {
    replace_file(staged_path_, staged_.text);
  } else {
    write_and_publish(staged_.text);
  }
}

void AliasLoader::activate() {
  if (pooler_.publish.empty()) {
    std::filesystem::rename(staged_path_, pooler_.file);
  }
  reload(staged_);
}

void AliasLoader::remove_staged_file() {
  std::filesystem::remove(staged_path_);
}

Problems AliasLoader::find_differences(const AliasFile& file,
                                       const PoolerConsole::Databases& loaded) const {
  Problems problems;
  for (const auto& [name, address] : file.addresses) {
    const auto found = loaded.find(name);
    if (found == loaded.end() || found->second.address != address) {
      problems.push_back(
          {"router.wrong-alias", fmt::format("alias {} on {}", name, pooler_.admin.name),
           "does not lead to database " + address.database,
           fmt::format("see PgBouncer's log, make sure that pgbouncer.ini has `%include {}` and "
                       "that PgBouncer accepts the pooler's `options`, and run the command "
                       "again, or `pgreshard repoint`",
                       pooler_.file)});
    }
  }
  return problems;
}

void AliasLoader::write_and_publish(const std::string& text) {
  if (text != read_file_text(pooler_.file)) {
    replace_file(pooler_.file, text);
  }
  if (!pooler_.publish.empty()) {
    Environment environment = get_environment_without_secrets();
    environment["PGRESHARD_FILE"] = pooler_.file;
    // A command that outlived this process could deliver its file after the watchdog's.
    run_external(pooler_.publish, environment, config_.hooks.timeout, OnParentDeath::kill);
  }
}

void AliasLoader::reload(const AliasFile& file) {
  console_.run("RELOAD");
  // RELOAD reports success even if it could not read the file.
  if (const Problems wrong = find_differences(file, console_.read_databases()); !wrong.empty()) {
    throw PermanentError(wrong.back().code,
                         fmt::format("{} did not load {}", pooler_.admin.name, pooler_.file),
                         wrong.back().remedy);
  }
}

}  // namespace pgreshard

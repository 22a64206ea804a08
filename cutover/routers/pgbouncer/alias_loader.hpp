#pragma once

#include <string>

#include "cutover/routers/pgbouncer/aliases.hpp"
#include "cutover/routers/pgbouncer/console.hpp"

namespace pgreshard {

// Brings an AliasFile into one pooler: writes it, publishes it, reloads and confirms.
// Precondition of every method that is not const: the caller holds the RouterLock.
class AliasLoader {
 public:
  AliasLoader(const Config& config, const PgBouncerConfig& pooler, PoolerConsole& console);

  // Skips the steps that change nothing. With `always_publish` it does not trust that the pooler's
  // host has the file that is loaded, which is false after an interrupted cutover.
  void load(const AliasFile& file, bool always_publish);

  // load() in two halves, of which the second only renames and reloads. With a `publish` command,
  // the pooler's host has the new file in between.
  void stage(AliasFile file);
  void activate();
  void remove_staged_file();

  [[nodiscard]] Problems find_differences(const AliasFile& file,
                                          const PoolerConsole::Databases& loaded) const;

 private:
  void write_and_publish(const std::string& text);
  void reload(const AliasFile& file);

  const Config& config_;
  const PgBouncerConfig& pooler_;
  PoolerConsole& console_;
  std::string staged_path_;
  AliasFile staged_;
};

}  // namespace pgreshard

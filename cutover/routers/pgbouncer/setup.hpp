#pragma once

#include <map>
#include <optional>
#include <string>

#include "cutover/routers/pgbouncer/console.hpp"

// What the operator has configured in pgbouncer.ini, and what follows from it for the aliases.
namespace pgreshard {

struct PoolerSetup {
  std::map<std::string, std::string> settings;  // SHOW CONFIG
  std::optional<ShardAddress> wildcard;         // where the `*` entry leads
  PoolerOptions options;                        // those of `*`, overridden by the `options` key
  // How the pooler reaches itself. Empty if its settings rule out shared pools; then
  // `loopback_obstacle` names the setting, unless the operator has turned them off.
  std::optional<ShardAddress> loopback;
  std::string loopback_obstacle;

  // The value of `name` in `options`, or else in `settings`, or else an empty string.
  [[nodiscard]] std::string get(const std::string& name) const;
};

// Throws PreconditionError if the aliases would lose options of the `*` entry.
PoolerSetup read_pooler_setup(PoolerConsole& console, const PgBouncerConfig& pooler);

// Throws PreconditionError if a RELOAD would close every server connection, or if the pooler's port
// also leads to a process that `config` does not list.
void validate_pooler_setup(PoolerConsole& console, const PoolerSetup& setup, const Config& config,
                           const PgBouncerConfig& pooler);

}  // namespace pgreshard

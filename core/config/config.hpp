#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/model/endpoint.hpp"
#include "core/model/ids.hpp"
#include "core/ownership/sharding_schema.hpp"
#include "core/util/units.hpp"

// The configuration file as plain values. docs/configuration.md says what each one means.
namespace pgreshard {

class ServerSettingCache;
class StorePool;

using CommandLine = std::vector<std::string>;

// In `pattern`, `*` matches any text, and every other character matches itself.
bool matches_pattern(std::string pattern, const std::string& text);

struct ShardConfig : Endpoint {
  double weight = 1;
  std::optional<std::int64_t> capacity;
  Tenants dedicated;
  int max_moves = 2;                   // that `apply` and workers run at once, from or to it
  int max_standbys = 3;                // reverse replications from or to it
  std::optional<int> max_connections;  // ours on its server, over all processes
  std::string pooler_target;           // host, port and dbname for routers; empty: as in the URL
};

// A name as written in the file, parsed as SQL would parse it. The schema is empty if none is
// given.
struct ConfiguredName {
  QualifiedName name;
  std::string where;  // "pgreshard.yaml:12", for messages
};

struct ViaRule {
  ConfiguredName table;
  std::vector<std::pair<std::string, std::string>> join;  // own column, parent's; empty: by key
  std::string condition;
};

struct TableRule {
  ConfiguredName table;
  TableRole role = TableRole::tenant;
  std::string column;
  NullTenantRule nulls = NullTenantRule::unspecified;
  std::vector<ViaRule> via;
  std::string ownerless_condition;
  bool is_optional = false;  // it is skipped if its table does not exist, or has an earlier rule
};

struct TenancyConfig {
  std::optional<ConfiguredName> table;
  std::string column;
  std::vector<TableRule> tables;
  // The `ignore` rules. `*` matches any text, and a name without a schema is in `public`.
  std::vector<ConfiguredName> ignored;

  // False for a table that `table` or another rule names, whatever pattern matches it.
  [[nodiscard]] bool is_ignored(const QualifiedName& name) const;
  // Whether a rule "SCHEMA.*" covers `schema`, and no other rule names a table of it. Then its
  // functions, types and sequences are ignored too.
  [[nodiscard]] bool is_ignored_schema(const std::string& schema) const;
};

enum class SequenceStrategy {
  keep,   // unchanged, so two shards can draw the same value
  space,  // the step is multiplied by the stride, and each shard has its own remainder
  range,  // the step is unchanged, and each shard has its own interval
};
std::string_view to_string(SequenceStrategy strategy);

// One entry of sequences.keep, sequences.space or sequences.range.
struct SequenceRule {
  ConfiguredName sequence;  // `*` matches any text
  SequenceStrategy strategy = SequenceStrategy::keep;
  std::optional<std::int64_t> original_step;  // from before an install that did not record it

  [[nodiscard]] bool matches(const QualifiedName& name) const;
  [[nodiscard]] bool is_pattern() const;
};

struct SequenceConfig {
  int stride = 32;
  std::vector<SequenceRule> rules;
  std::vector<ConfiguredName> per_tenant;  // each name has one `*`, in place of {tenant}
};

struct AcceptConfig {
  bool all_unique_per_shard = false;
  std::vector<std::string> unique_per_shard;
  std::vector<std::string> slots;
  std::vector<std::string> triggers;
  std::vector<std::string> publications;
  std::vector<std::string> immutable;
  std::vector<std::string> differences;  // `*` matches any text
};

// A daily span of time, which may run over midnight.
struct TimeWindow {
  std::chrono::minutes start{};  // after midnight, UTC
  std::chrono::minutes end{};

  [[nodiscard]] bool contains(std::chrono::system_clock::time_point time) const;
};

int get_default_parallelism();

struct MoveConfig {
  Duration read_soak{0};
  Duration max_pause = std::chrono::seconds(1);
  Duration max_lag = std::chrono::seconds(1);
  std::optional<TimeWindow> cutover_window;
  Duration hold = std::chrono::hours(24);
  std::int64_t max_retained_wal = 20 * kGigabyte;
  int parallelism = get_default_parallelism();  // connections that work at once on each server
  std::int64_t chunk_size = 16 * kMegabyte;     // of one copied, compared or deleted range
  int wave_tenants = 1000;
  std::int64_t wave_size = 20 * kGigabyte;
};

struct ThrottleConfig {
  std::optional<std::int64_t> max_rate;  // bytes a second
  Duration max_replica_lag = std::chrono::seconds(10);
  int max_waiting = 32;  // the application's sessions that wait for a lock or the disk
};

// The values of placement.rule. Each is implemented by a file in planner/placement/.
inline const std::vector<std::string> kPlacementRules{"balanced", "buckets", "hash", "ranges"};

struct PlacementConfig {
  struct Range {
    TenantId from;
    std::string shard;
  };

  std::string rule = "balanced";
  int virtual_nodes = 256;  // for each unit of weight
  int buckets = 1024;
  std::vector<Range> ranges;
  std::vector<Tenants> together;
};

// The parameters of an entry in PgBouncer's [databases] section, by name.
using PoolerOptions = std::map<std::string, std::string>;

struct PgBouncerConfig {
  Endpoint admin;
  std::string file;
  CommandLine publish;
  std::string write_alias = "tenant_{tenant}";
  std::string read_alias;          // empty: none
  std::optional<Tenants> tenants;  // default: all
  std::optional<PoolerOptions> options;
  PoolerOptions pool_options;
  std::optional<bool> shared_pools;  // default: if the pooler's settings allow them
  std::vector<Endpoint> probes;
  bool requires_probe = true;  // where a login cannot be checked without one
  bool allow_reconnects = false;
};

struct CommandRouterConfig {
  CommandLine pause;
  CommandLine repoint;
  CommandLine resume;
};

struct HookConfig {
  CommandLine before_cutover;
  CommandLine after_cutover;
  Duration timeout = std::chrono::seconds(30);
};

// What a Config was parsed from, for a child process that needs the same one.
struct ConfigSource {
  std::string absolute_path;
  std::string text;
  std::string rule_document;  // the RuleDocument that was applied to it, as JSON; empty if none
};

struct Config {
  std::string path;
  std::vector<ShardConfig> shards;    // in the file's order
  std::optional<std::string> home;    // only if the file names it; the directory records it
  std::optional<Endpoint> directory;  // only if the file names it; otherwise it is on home
  TenancyConfig tenancy;
  SequenceConfig sequences;
  AcceptConfig accept;
  MoveConfig move;
  ThrottleConfig throttle;
  PlacementConfig placement;
  std::vector<PgBouncerConfig> pgbouncers;
  std::vector<CommandRouterConfig> command_routers;
  HookConfig hooks;
  ConfigSource source;

  // Not from the file. The command creates these once; without them, nothing is shared or cached.
  std::shared_ptr<StorePool> store_pool;
  std::shared_ptr<ServerSettingCache> server_settings;
  // True in the copy that a move runs with, once its connections are reserved.
  bool has_reserved_connections = false;

  // Throws UsageError that lists the shards if there is none of this name.
  [[nodiscard]] const ShardConfig& shard(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> shard_names() const;
  // Home as install will record it: the one that the file names, or the first shard.
  [[nodiscard]] const ShardConfig& default_home() const;
};

}  // namespace pgreshard

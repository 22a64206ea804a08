#include "operations/install/install.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "core/directory/mirror.hpp"
#include "core/directory/moves/moves.hpp"
#include "core/directory/rules/published_rules.hpp"
#include "core/ownership/fence_state.hpp"
#include "core/ownership/schema_reader.hpp"
#include "core/postgres/schema_privileges.hpp"
#include "cutover/fence/fences.hpp"
#include "cutover/routers/routers.hpp"
#include "mover/split/splitting.hpp"
#include "operations/install/install_checks.hpp"
#include "operations/install/install_differences.hpp"
#include "operations/install/install_format.hpp"
#include "operations/install/install_schema.hpp"
#include "operations/install/install_sequences.hpp"
#include "operations/install/install_tables.hpp"
#include "operations/install/install_tenants.hpp"
#include "operations/install/merge/reference_merge.hpp"
#include "operations/install/steps.hpp"
#include "operations/mirror/mirror_setup.hpp"
#include "planner/separate_directory.hpp"
#include "planner/unlisted_shards.hpp"

namespace pgreshard {
namespace {

class Installer {
 public:
  Installer(const Config& config, bool dry_run)
      : file_config_(config), directory_(config), steps_(dry_run) {}

  Actions run() {
    connect_shards();
    published_ = find_published_rules(directory_);
    document_ = draft_rule_document(file_config_, published_);
    config_ = apply_rule_document(file_config_, document_);
    if (directory_.has_older_format()) {
      // The earlier release cannot open a migrated directory, so a refusal has to come first.
      run_checks();
      steps_.take({"directory", "migrate to this release's format"}, [&] { directory_.install(); });
      if (steps_.dry_run()) {
        return steps_.actions();
      }
    }
    inspect_shards();
    install_directory();
    for (Shard& shard : shards_) {
      install_schemas(shard);
      record_tenants_of(shard);
    }
    for (Shard& shard : shards_) {
      fence(shard);
      set_privileges(shard.session);
    }
    set_directory_privileges();
    set_mirror_privileges();
    install_sequences(config_, directory_, get_sequence_shards(shards_), steps_);
    enforce_immutable_rows_after_moves();
    publish_document();
    const Problems conflicts = synchronize_global_tables(config_, directory_, shards_, steps_);
    copy_all_differences();
    if (!config_.pgbouncers.empty()) {
      steps_.take({"PgBouncer", "bring the tenants' aliases up to date"},
                  [&] { Routers(config_, directory_).rebuild_poolers(); });
    }
    refuse_on_errors(conflicts);
    return steps_.actions();
  }

 private:
  using Shard = ConnectedShard;

  Shard& home() { return shards_.front(); }

  void connect_shards() {
    const auto connect = [&](const Endpoint& endpoint) {
      shards_.push_back({endpoint, Session(endpoint, {"pgreshard install"})});
    };
    connect(file_config_.default_home());
    home().session.run(fmt::format("SELECT pg_advisory_lock({})", kInstallLockKey));
    for (const ShardConfig& shard : file_config_.shards) {
      if (shard.name != home().endpoint.name) {
        connect(shard);
      }
    }
  }

  // Returns the errors about cross-tenant references, and throws for all others.
  Problems run_checks() {
    const auto is_installed = [](Shard& shard) { return is_installed_shard(shard.session); };
    InstallKind kind = InstallKind::first;
    if (is_installed(home())) {
      kind = std::ranges::all_of(shards_, is_installed) ? InstallKind::repair
                                                        : InstallKind::new_shards;
    }
    return run_install_checks(config_, kind);
  }

  // Reads all that could refuse, before any shard changes.
  void inspect_shards() {
    const std::optional<Installation> installation = directory_.find_installation();
    for (Shard& shard : shards_) {
      shard.record = read_shard_record(shard.session, installation);
    }
    refuse_on_errors(find_unlisted_shards(config_, directory_));
    Problems reference_errors = run_checks();
    for (Shard& shard : shards_) {
      if (&shard == &home() || has_application_tables(shard.session, config_.tenancy)) {
        shard.sharding_schema = read_sharding_schema(shard.session, config_);
        tenants_[shard.endpoint.name] = find_unguarded_tenants(
            shard.session, config_, *shard.sharding_schema, shard.record.format > 0);
        require_no_moves_of_reference_tables(directory_, shard.session, *shard.sharding_schema);
      } else {
        require_no_tenants(directory_, shard.endpoint.name);
      }
    }
    remove_tenants_of_other_shards(home().session, config_, *home().sharding_schema, tenants_);
    require_single_owners(directory_, tenants_);
    require_movable_tenants(std::move(reference_errors));
  }

  void require_movable_tenants(Problems reference_errors) {
    if (reference_errors.empty() || std::ranges::any_of(shards_, [&](Shard& shard) {
          return shard.sharding_schema && has_movable_tenants(shard.session, shard.sharding_schema,
                                                              tenants_[shard.endpoint.name]);
        })) {
      return;
    }
    reference_errors.push_back(
        {"install.no-movable-tenant", config_.path,
         "cross-tenant references keep every tenant that was tried from moving without all the "
         "others, and install would space the sequences for good",
         "change those rows, or the rules of their tables, until a tenant is independent"});
    throw PreconditionError(reference_errors);
  }

  void install_directory() {
    const Endpoint place = config_.directory.value_or(home().endpoint);
    const std::optional<Installation> found = directory_.find_installation();
    if (!found || !std::ranges::all_of(shards_, [&](const Shard& shard) {
          return found->find(shard.endpoint.name) != nullptr;
        })) {
      steps_.take({place.name, found ? "record the new shards" : "create the directory"},
                  [&] { directory_.install(); });
    }
  }

  void set_privileges(Session& database, const RoleNames& extra_backup_roles = {}) {
    if (has_outdated_privileges(database, extra_backup_roles)) {
      steps_.take({database.name(), "set the owner and privileges of schema pgreshard"},
                  [&] { update_privileges(database, extra_backup_roles); });
    }
  }

  void set_directory_privileges() {
    if (!config_.directory) {
      return;
    }
    Session session(*config_.directory);
    if (!is_installed_shard(session)) {
      set_privileges(session, find_backup_roles(home().session));
    }
  }

  // The fleet does not depend on its mirror, so one that is down does not stop a repair.
  void set_mirror_privileges() {
    const std::optional<MirrorRecord> mirror =
        directory_.find_installation() ? find_mirror(directory_) : std::nullopt;
    if (!mirror) {
      return;
    }
    try {
      Session session(resolve_mirror_endpoint(directory_));
      set_privileges(session);
    } catch (const ConnectionLost& error) {
      spdlog::warn("{}; `pgreshard mirror` will set the privileges there", error.what());
    }
  }

  void install_schemas(Shard& shard) {
    const std::string& tenant_type = home().sharding_schema->tenant_type;
    if (!shard.record.is_current(tenant_type)) {
      steps_.take({shard.endpoint.name, "create the guards, in schema pgreshard"}, [&] {
        install_shard_schema(shard.session, directory_.installation(), tenant_type);
      });
    }
    if (!shard.sharding_schema) {
      steps_.take({shard.endpoint.name, "copy the schema from " + home().endpoint.name,
                   "ACCESS SHARE on every table of " + home().endpoint.name},
                  [&] {
                    copy_schema(config_, shard.session);
                    shard.sharding_schema = read_sharding_schema(shard.session, config_);
                  });
    }
  }

  void record_tenants_of(Shard& shard) {
    const Tenants& tenants = tenants_[shard.endpoint.name];
    if (!tenants.empty()) {
      steps_.take({shard.endpoint.name, "record " + describe(tenants)}, [&] {
        register_existing_tenants(directory_, home().session, shard.session, tenants);
      });
    }
  }

  void fence(Shard& shard) {
    if (!shard.sharding_schema) {
      steps_.take({shard.endpoint.name, "fence the new tables and space their sequences"}, [] {});
      return;
    }
    if (shard.sharding_schema->splits != home().sharding_schema->splits) {
      steps_.take({shard.endpoint.name, "fence the buckets of the split tenants",
                   "SHARE ROW EXCLUSIVE on their tables, for a moment"},
                  [&] {
                    align_splits(config_, directory_, shard.endpoint.name);
                    shard.sharding_schema = read_sharding_schema(shard.session, config_);
                  });
    }
    fence_tables(shard, &shard == &home(), steps_);
  }

  // A move does this itself, unless it is older than the table's rule or than this release.
  void enforce_immutable_rows_after_moves() {
    if (!home().sharding_schema->with_role(TableRole::copy_referenced).empty() &&
        !are_immutable_rows_enforced(home().session) && directory_.find_installation() &&
        !load_all_moves(directory_).empty()) {
      steps_.take({home().endpoint.name, "reject changes to the rows of copy_referenced tables"},
                  [&] { enforce_immutable_rows(home().session); });
    }
  }

  // Hosts reach a shard by different addresses, so a new address alone is not reported as a step.
  void publish_document() {
    const auto list_shards = [](const RuleDocument& document) {
      return document.shards.get<std::map<std::string, nlohmann::json>>() | std::views::keys |
             std::ranges::to<std::vector>();
    };
    const auto publish = [&] { publish_rules(directory_, document_); };
    if (!published_ || published_->sections != document_.sections ||
        list_shards(*published_) != list_shards(document_)) {
      steps_.take({"directory", fmt::format("publish the rules of {}, and the shards {}",
                                            config_.path, fmt::join(config_.shard_names(), ", "))},
                  publish);
    } else if (*published_ != document_ && !steps_.dry_run()) {
      publish();
    }
  }

  // After the shared rows, which materialized views may read.
  void copy_all_differences() {
    const ShardingSchema& sharding_schema = *home().sharding_schema;
    const ShardFacts home_facts = read_shard_facts(home().session, config_, sharding_schema, false);
    for (auto& shard : shards_ | std::views::drop(1)) {
      if (shard.sharding_schema && is_installed_shard(shard.session)) {
        copy_differences(config_, sharding_schema, home_facts, shard.session, steps_);
        advance_copied_sequences(sharding_schema, shard.session, steps_);
      }
    }
  }

  const Config& file_config_;
  Config config_;  // with the rules of `document_`
  std::optional<RuleDocument> published_;
  RuleDocument document_;
  Directory directory_;
  Steps steps_;
  ConnectedShards shards_;
  std::map<std::string, Tenants> tenants_;  // that each shard serves with no guard
};

}  // namespace

Actions install_fleet(const Config& config, bool dry_run) {
  return Installer(config, dry_run).run();
}

}  // namespace pgreshard

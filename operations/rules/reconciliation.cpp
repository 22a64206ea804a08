#include "operations/rules/reconciliation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "core/directory/rules/published_rules.hpp"
#include "core/ownership/classification/covered_tables.hpp"
#include "core/ownership/classification/ignored_tables.hpp"
#include "core/ownership/classification/split_schema.hpp"
#include "core/ownership/fence_state.hpp"
#include "core/ownership/schema_reader.hpp"
#include "core/util/system/parallel.hpp"
#include "operations/install/install_tables.hpp"
#include "operations/rules/new_tables.hpp"
#include "operations/rules/rule_inference.hpp"
#include "operations/rules/schema_health.hpp"

namespace pgreshard {
namespace {

// `migrate` holds it shared on home, and a worker takes it exclusively.
constexpr const char* kMigrationLockKey = "hashtextextended('pgreshard schema change', 0)";

class Reconciler {
 public:
  Reconciler(const Config& config, ReconciliationMode mode)
      : base_config_(config), directory_(config), mode_(mode) {}

  Reconciliation run() {
    const Installation& installation = directory_.installation();
    connect_shard(base_config_.default_home());
    if (!acquire_locks()) {
      return {.was_skipped = true};
    }
    const std::optional<RuleDocument> published = find_published_rules(directory_);
    if (!published) {
      throw PreconditionError(Problem{"rules.not-published", "the directory", "has no rules yet",
                                      "run `pgreshard install`"});
    }
    published_config_ = apply_rule_document(base_config_, *published);
    for (const ShardConfig& shard : published_config_.shards) {
      if (shard.name != installation.home && published->shards.contains(shard.name)) {
        connect_shard(shard);
      }
    }
    document_ = *published;
    if (mode_ == ReconciliationMode::after_migration) {
      adopt_file_rules();
    }
    config_ = apply_rule_document(base_config_, document_);
    read_catalogs();
    update_rules();
    classify_shards();
    if (shards_.front().sharding_schema) {
      apply_changes(*published);
    }
    collect_remaining_problems();
    return {steps_.actions(), std::move(problems_)};
  }

 private:
  Session& get_home() { return shards_.front().session; }

  void connect_shard(const Endpoint& endpoint) {
    shards_.push_back({endpoint, Session(endpoint, {"pgreshard install"})});
    shards_.back().record = read_shard_record(shards_.back().session, directory_.installation());
  }

  void run_on_each_shard(const std::function<void(ConnectedShard&, std::size_t index)>& work) {
    run_in_parallel(shards_.size(), [&](std::size_t index) {
      work(*std::next(shards_.begin(), static_cast<std::ptrdiff_t>(index)), index);
    });
  }

  bool acquire_locks() {
    if (mode_ == ReconciliationMode::after_migration) {
      // A process that freezes or is cut off must not block the next migration for ever.
      get_home().run(fmt::format("SET idle_session_timeout = '2min'; SELECT pg_advisory_lock({})",
                                 kInstallLockKey));
      return true;
    }
    return get_home()
        .run(fmt::format("SELECT pg_try_advisory_lock({}) AND pg_try_advisory_lock({})",
                         kMigrationLockKey, kInstallLockKey))
        .front()
        .boolean(0);
  }

  // Another role for an existing table needs the checks of `install`, so then the file is not used.
  void adopt_file_rules() {
    RuleDocument draft = draft_rule_document(base_config_, document_);
    draft.shards = document_.shards;
    if (!has_same_rules(draft, document_)) {
      const TenancyConfig tenancy = apply_rule_document(base_config_, draft).tenancy;
      problems_ = find_role_changes(tenancy);
    }
    if (problems_.empty()) {
      document_ = std::move(draft);
    }
  }

  Problems find_role_changes(const TenancyConfig& tenancy) {
    const Catalog catalog = read_managed_catalog(get_home(), published_config_.tenancy);
    const std::set<std::uint32_t> managed = find_tables_with_our_triggers(get_home());
    const auto before = classify(catalog, published_config_.tenancy).sharding_schema;
    const auto after = classify(catalog, tenancy).sharding_schema;
    Problems problems;
    for (const ClassifiedTable& table : before->tables) {
      const ClassifiedTable* changed = after->find(table.name);
      // tenant.column gives a new table a role before any rule for it is published.
      const bool is_new = table.role == TableRole::tenant && !managed.contains(table.oid);
      if (!is_new &&
          (changed == nullptr || changed->role != table.role || tenancy.is_ignored(table.name))) {
        problems.push_back(
            {"rules.role-changed", table.name.display(),
             fmt::format("{} removes its rule or gives it another kind, so the file was not "
                         "published",
                         base_config_.path),
             "restore the rule, or run `pgreshard check` and `pgreshard install`"});
      }
    }
    return problems;
  }

  void read_catalogs() {
    catalogs_.resize(shards_.size());
    run_on_each_shard([&](ConnectedShard& shard, std::size_t index) {
      catalogs_[index] = read_managed_catalog(shard.session, config_.tenancy);
    });
    uniform_tables_ = find_uniform_tables(catalogs_);
  }

  void update_rules() {
    const Catalog& catalog = catalogs_.front();
    update_inferred_rules(
        base_config_, catalogs_,
        [&](const QualifiedName& name) {
          return mode_ == ReconciliationMode::after_migration || uniform_tables_.contains(name);
        },
        document_);
    config_ = apply_rule_document(base_config_, document_);
    if (mode_ == ReconciliationMode::after_migration &&
        classify(catalog, config_.tenancy).tables_without_rule.empty()) {
      for (const TableRule& rule : find_rules_without_table(config_.tenancy, catalog)) {
        document_.dropped_tables.insert(get_rule_key(rule));
      }
      config_ = apply_rule_document(base_config_, document_);
    }
  }

  // A shard on which a rule does not fit gets no schema: its table would lose its fence.
  void classify_shards() {
    run_on_each_shard([&](ConnectedShard& shard, std::size_t index) {
      const Classification classification =
          apply_splits(classify_covered_tables(shard.session, catalogs_[index], config_.tenancy),
                       read_splits(shard.session));
      if (classification.problems.empty()) {
        shard.sharding_schema = classification.sharding_schema;
      }
    });
  }

  void apply_changes(const RuleDocument& published) {
    if (mode_ == ReconciliationMode::by_worker) {
      install_new_tables(config_, directory_, shards_, uniform_tables_, steps_);
    } else {
      record_new_reference_rows();
      fence_all_tables();
      install_sequences(config_, directory_, get_sequence_shards(shards_), steps_);
    }
    if (document_ != published) {
      steps_.take({"directory", "publish the rules"},
                  [&] { publish_rules(directory_, document_); });
    }
  }

  // Counts as a write on home, so that no cutover relies on copies that have yet to be made.
  void record_new_reference_rows() {
    const bool has_new_rows =
        std::ranges::any_of(shards_ | std::views::drop(1), [](ConnectedShard& shard) {
          return shard.sharding_schema &&
                 !accepts_reference_rows(shard.session, *shard.sharding_schema);
        });
    if (has_new_rows) {
      get_home().run("SELECT nextval('pgreshard.reference_writes')");
    }
  }

  void fence_all_tables() {
    std::vector<Steps> shard_steps(shards_.size(), Steps(false));
    run_on_each_shard([&](ConnectedShard& shard, std::size_t index) {
      if (shard.sharding_schema) {
        fence_tables(shard, index == 0, shard_steps[index]);
      }
    });
    for (const Steps& steps : shard_steps) {
      steps_.add_actions(steps.actions());
    }
  }

  void collect_remaining_problems() {
    std::vector<Problems> found(shards_.size());
    run_on_each_shard([&](ConnectedShard& shard, std::size_t index) {
      found[index] = find_schema_problems(shard.session, config_);
    });
    problems_.append_range(found | std::views::join);
  }

  const Config& base_config_;
  Directory directory_;
  ReconciliationMode mode_;
  Config published_config_;
  RuleDocument document_;  // to publish
  Config config_;          // with `document_` applied
  ConnectedShards shards_;
  std::vector<Catalog> catalogs_;  // in the order of `shards_`
  std::set<QualifiedName> uniform_tables_;
  Steps steps_{false};
  Problems problems_;
};

}  // namespace

Reconciliation reconcile_schema(const Config& config, ReconciliationMode mode) {
  return Reconciler(config, mode).run();
}

void require_current_file(const Config& config) {
  Directory directory(config);
  const std::optional<RuleDocument> published = find_published_rules(directory);
  const RuleDocument file = extract_rule_document(config);
  if (published && !has_same_rules(file, *published) && was_ever_published(directory, file)) {
    throw PreconditionError(
        Problem{"rules.outdated-file", config.path,
                "has rules that a later `install` or `migrate` has replaced",
                "use the current file; to return to these rules, run `pgreshard install` with it"});
  }
}

void suspend_worker_reconciliation(Session& home) {
  home.run(fmt::format("SELECT pg_advisory_lock_shared({})", kMigrationLockKey));
}

}  // namespace pgreshard

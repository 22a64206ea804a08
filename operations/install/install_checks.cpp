#include "operations/install/install_checks.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "core/postgres/connection/transaction.hpp"
#include "operations/install/install_schema.hpp"
#include "planner/cross_tenant_references.hpp"
#include "planner/placement/tenant_groups.hpp"
#include "planner/preflight.hpp"

namespace pgreshard {
namespace {

// Their errors concern what a move would do. Nothing that install does depends on them.
constexpr auto kMoveOnlyChecks = std::to_array<std::string_view>(
    {"consumers", "left-behind", "row-constraints", "unique-per-shard"});

// The schema needs its roles, and a shard's database is hard to replace once it is installed.
constexpr auto kBlockingDifferences =
    std::to_array<std::string_view>({"differences.locale", "differences.role"});

constexpr std::size_t kMaxGroupsTried = 20;
constexpr int kMaxGroupExpansions = 10;

// Whether `group`, with the tenants that its rows lead to, can move and is not the whole shard.
bool is_movable_group(Session& shard, const std::shared_ptr<const ShardingSchema>& sharding_schema,
                      Tenants group, std::size_t tenant_count) {
  for (int expansion = 0; expansion < kMaxGroupExpansions && group.size() < tenant_count;
       ++expansion) {
    const Scope scope(sharding_schema, group);
    std::vector<Tenants> lists = find_referencing_pairs(shard, scope);
    lists.push_back(group);
    Tenants expanded = merge_groups(lists) | std::views::join | std::ranges::to<Tenants>();
    if (expanded.size() == group.size()) {
      return !has_errors(find_cross_tenant_references(shard, scope).problems);
    }
    std::sort(expanded.begin(), expanded.end());
    group = std::move(expanded);
  }
  return false;
}

// The error that pg_dump, pg_restore or the restore of home's schema on `shard` ends with, if any.
Problems try_schema_copy(const Config& config, Session& shard) {
  try {
    const Transaction trial(shard);
    copy_schema(config, shard);
    return {};
  } catch (const PreconditionError& error) {
    return error.problems();
  } catch (const SqlError& error) {
    return error.problems();
  } catch (const PermanentError& error) {
    const int major = Session(config.default_home()).server_version() / 10000;
    Problem problem = error.problems().front();
    problem.object = "the schema for shard " + shard.name();
    problem.remedy = fmt::format(
        "put pg_dump and pg_restore {0} or later first on the PATH (on Debian: apt install "
        "postgresql-client-{0}), and correct what their output above reports",
        major);
    return {problem};
  }
}

}  // namespace

Problems check_fleet_and_schema_copy(const Config& config) {
  Problems problems = check_fleet(config);
  const bool had_errors = has_errors(problems);
  if (std::ranges::any_of(
          problems, [](const Problem& problem) { return problem.get_check() == "connection"; })) {
    return problems;
  }
  for (const ShardConfig& endpoint : config.shards) {
    Session shard(endpoint);
    if (endpoint.name == config.default_home().name ||
        has_application_tables(shard, config.tenancy)) {
      continue;
    }
    for (const Problem& problem : try_schema_copy(config, shard)) {
      // The restore would only repeat another error, without its remedy.
      if (!had_errors || problem.get_check() == "program") {
        problems.insert(problems.begin(), problem);
      }
    }
    if (has_errors(problems)) {
      break;
    }
  }
  return problems;
}

Problems run_install_checks(const Config& config, InstallKind kind) {
  Problems problems = kind == InstallKind::first ? check_fleet(config) : check_install(config);
  Problems reference_errors;
  bool has_rejected_rows = false;
  for (Problem& problem : problems) {
    if (problem.severity != Problem::Severity::error) {
      continue;
    }
    const std::string check = problem.get_check();
    if (problem.code == "tenant-references") {
      reference_errors.push_back(problem);
      problem.severity = Problem::Severity::warning;
    } else if (kind == InstallKind::repair && std::ranges::contains(kMoveOnlyChecks, check)) {
      problem.severity = Problem::Severity::warning;
    } else if (kind == InstallKind::first && problem.code == "row-constraints.violated") {
      // Only the move of the tenant that owns those rows is refused.
      has_rejected_rows = true;
      problem.severity = Problem::Severity::warning;
    } else if ((kind == InstallKind::first && check == "format") ||
               (check == "differences" &&
                (kind == InstallKind::repair ||
                 !std::ranges::contains(kBlockingDifferences, problem.code)))) {
      // A killed install of an earlier release left the older format, and the installer itself
      // refuses a newer one. copy_differences() corrects a difference or warns of it.
      problem.severity = Problem::Severity::note;
    }
  }
  refuse_on_errors(problems);
  if (has_rejected_rows) {
    // This refuses if they are in a table that install itself copies.
    run_install_checks(config, InstallKind::new_shards);
  }
  return reference_errors;
}

bool has_movable_tenants(Session& shard,
                         const std::shared_ptr<const ShardingSchema>& sharding_schema,
                         const Tenants& tenants) {
  std::vector<Tenants> lists = sample_referencing_pairs(shard, *sharding_schema);
  for (const TenantId& tenant : tenants) {
    lists.push_back({tenant});
  }
  std::vector<Tenants> groups = merge_groups(lists);
  std::ranges::stable_sort(groups, {}, &Tenants::size);
  return std::ranges::any_of(groups | std::views::take(kMaxGroupsTried), [&](const Tenants& group) {
    return is_movable_group(shard, sharding_schema, group, tenants.size());
  });
}

}  // namespace pgreshard

#include "mover/verification/sealing.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <ranges>

#include <algorithm>
#include <map>
#include <set>

#include "core/directory/moves/seals.hpp"
#include "core/directory/routes/routes.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "core/postgres/replication/snapshot.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/failpoint.hpp"
#include "mover/monitors/stale_owners.hpp"
#include "mover/replication/throttle.hpp"
#include "verifier/checksum/copy_pair.hpp"
#include "verifier/seal/seal_check.hpp"

namespace pgreshard {
namespace {

std::string read_snapshot_text(Session& shard, const std::string& exported) {
  const Transaction reading(shard, build_begin_snapshot_sql(exported));
  return shard.run("SELECT pg_current_snapshot()").front().text(0);
}

Problems check_marks(const Config& config, const Move& move,
                     const std::vector<SealBatch>& seal_batches) {
  std::map<std::string, std::map<std::int64_t, Tenants>> expected;
  for (const SealBatch& seal_batch : seal_batches) {
    if (seal_batch.version == SealBatch::kFailedVersion) {
      continue;
    }
    for (const SealBatch::Seal& seal : seal_batch.seals) {
      expected[seal.owner][seal_batch.epoch.value].push_back(seal.tenant);
    }
  }
  Problems problems;
  for (const ShardConfig& shard : config.shards) {
    // A shard that has left the configuration passed its tenants on by verified moves.
    if (!expected.contains(shard.name)) {
      continue;
    }
    std::vector<std::string> epochs;
    for (const auto& [epoch, tenants] : expected[shard.name]) {
      epochs.push_back(std::to_string(epoch));
    }
    for (const Row& lost : Session(shard).query(
             "SELECT unnest($1::bigint[]) EXCEPT SELECT epoch FROM pgreshard.seal_marks",
             {format_array(epochs)})) {
      for (const TenantId& tenant : expected[shard.name][lost.integer(0)]) {
        problems.push_back(
            {"owner.lost-commits", tenant.text,
             fmt::format("{} has lost commits: it was restored from an older backup, or failed "
                         "over. The old copy on {} may hold rows that it lacks",
                         shard.name, move.source),
             fmt::format("recover {} to its latest state; or give it what it lacks, then run "
                         "`pgreshard verify {} --reseal`",
                         shard.name, tenant.text)});
      }
    }
  }
  return problems;
}

Problem describe_failed_seal(const std::string& shard, const SealBatch::Seal& seal) {
  return {"seal.unproven", seal.tenant.text,
          fmt::format("the old copy on {} was not sealed, because {}", shard, seal.sums),
          fmt::format("make sure that {} has every write that it needs from those rows, then run "
                      "`pgreshard verify {} --reseal`",
                      seal.owner, seal.tenant.text)};
}

Problems check_sealed_rows(const Config& config, const Scope& scope, SessionPool& old_shard,
                           const std::vector<SealBatch>& seal_batches) {
  // A move's tenants are sealed in several batches, but checked in one scan.
  std::map<std::string, std::map<TenantId, SealedCopy>> by_shape;
  std::set<TenantId> unsealed(scope.tenants().begin(), scope.tenants().end());
  Problems problems;
  for (const SealBatch& seal_batch : seal_batches) {
    if (seal_batch.version == SealBatch::kFailedVersion) {
      for (const SealBatch::Seal& seal : seal_batch.seals) {
        problems.push_back(describe_failed_seal(old_shard.endpoint().name, seal));
        unsealed.erase(seal.tenant);
      }
    } else if (seal_batch.version == kSealVersion) {
      auto& seals = by_shape[seal_batch.shape];
      for (const SealBatch::Seal& seal : seal_batch.seals) {
        seals[seal.tenant] = {decode_sums(seal.sums), seal_batch.snapshot};
        unsealed.erase(seal.tenant);
      }
    }
  }
  for (const TenantId& tenant : unsealed) {
    problems.push_back({"seal.missing", tenant.text,
                        fmt::format("the old copy on {} has no seal that this release can read",
                                    old_shard.endpoint().name),
                        fmt::format("run `pgreshard verify {} --reseal`", tenant.text)});
  }
  for (const auto& [shape, seals] : by_shape) {
    const Tenants tenants(std::from_range, seals | std::views::keys);
    problems.append_range(
        compare_with_seals(old_shard, scope.with_tenants(tenants).without_replicated_parents(),
                           decode_shape(shape), seals, config));
  }
  return problems;
}

// The sums of the scope's rows in the exported `snapshot`, or in the present if it is empty.
SealBatch compute_seal_batch(const Config& config, Directory& directory, const Move& move,
                             const Scope& scope, SessionPool& old_shard,
                             const std::string& snapshot) {
  const SealShape shape = read_shape(old_shard[0], scope.sharding_schema());
  SealBatch seal_batch{directory.allocate_epoch(),
                       kSealVersion,
                       read_snapshot_text(old_shard[0], snapshot),
                       encode_shape(shape),
                       {}};
  std::map<TenantId, TenantSums> sums =
      sum_by_tenant(old_shard, scope.without_replicated_parents(),
                    match_shape(shape, shape, scope.sharding_schema()),
                    apply_throttle_overrides(config, directory, move.id), snapshot);
  for (const auto& [owner, tenants] : group_by_owner(directory, scope.tenants())) {
    Session(config.shard(owner))
        .query("INSERT INTO pgreshard.seal_marks VALUES ($1) ON CONFLICT DO NOTHING",
               {std::to_string(seal_batch.epoch.value)});
    for (const TenantId& tenant : tenants) {
      seal_batch.seals.push_back({tenant, owner, encode_sums(sums[tenant])});
    }
  }
  return seal_batch;
}

}  // namespace

void seal_old_copy(const Config& config, Directory& directory, const Move& move, const Scope& scope,
                   SessionPool& old_shard, const std::string& snapshot) {
  store_seal_batch(directory, move.id,
                   compute_seal_batch(config, directory, move, scope, old_shard, snapshot));
}

void seal_if_proven(const Config& config, Directory& directory, const Move& move,
                    const Scope& scope, SessionPool& old_shard, const std::string& failure_summary,
                    const std::function<CopyDiscrepancies(const Scope&)>& compare) {
  SealBatch seal_batch = compute_seal_batch(config, directory, move, scope, old_shard, "");
  hit_failpoint("seal-summed");
  CopyDiscrepancies causes;
  try {
    causes = compare(scope.without_replicated_parents());
    for (auto& [tenant, cause] : causes) {
      cause = fmt::format("{}: {}", failure_summary, cause);
    }
  } catch (const SqlError& error) {
    if (error.is_retryable()) {
      throw;
    }
    for (const TenantId& tenant : scope.tenants()) {
      causes[tenant] = fmt::format("its comparison with the owner failed: {}", error.what());
    }
  }
  store_failed_seals(directory, move, causes);
  std::erase_if(seal_batch.seals,
                [&](const SealBatch::Seal& seal) { return causes.contains(seal.tenant); });
  if (!seal_batch.seals.empty()) {
    store_seal_batch(directory, move.id, seal_batch);
  }
}

void store_failed_seals(Directory& directory, const Move& move, const CopyDiscrepancies& causes) {
  if (causes.empty()) {
    return;
  }
  SealBatch seal_batch{directory.allocate_epoch(), SealBatch::kFailedVersion, "", "", {}};
  for (const auto& [tenant, cause] : causes) {
    seal_batch.seals.push_back({tenant, move.destination, cause});
    const Problem problem = describe_failed_seal(move.source, seal_batch.seals.back());
    spdlog::warn("{}: {}", describe(Tenants{tenant}), problem.cause);
    set_alarm(directory, move.id, {tenant}, problem.cause + "; " + problem.remedy);
  }
  store_seal_batch(directory, move.id, seal_batch);
}

Tenants find_broken_seals(const Config& config, Directory& directory, const Move& move,
                          const Scope& scope, SessionPool& old_shard) {
  Tenants broken;
  for (const Problem& problem : check_sealed_rows(
           config, scope, old_shard, load_seal_batches(directory, move.id, scope.tenants()))) {
    broken.push_back({problem.object});
  }
  return intersect(scope.tenants(), broken);
}

Problems check_owners(const Config& config, Directory& directory, const Move& move,
                      const Tenants& tenants) {
  Problems problems;
  for (const auto& [owner, owned] : group_by_owner(directory, tenants)) {
    if (owner == move.source) {
      for (const TenantId& tenant : owned) {
        problems.push_back(
            {"route", tenant.text,
             fmt::format("is routed to {}, so its rows there are no old copy", owner),
             "see `pgreshard status`"});
      }
      continue;
    }
    for (const Row& row :
         Session(config.shard(owner))
             .query("SELECT unnest($1::text[]) EXCEPT SELECT tenant FROM pgreshard.guards "
                    "WHERE tenant = ANY ($1) AND state IN ('open', 'armed', 'closed')",
                    {format_array(to_strings(owned))})) {
      problems.push_back(
          {"owner.lost-cutover", row.text(0),
           fmt::format("is routed to {0}, but {0} does not know that it owns the tenant: it was "
                       "restored from an older backup, or lost commits in a failover",
                       owner),
           fmt::format("recover {} to its latest state, or return to the old copy on {} with "
                       "`pgreshard rollback {} --accept-loss`",
                       owner, move.source, row.view(0))});
    }
  }
  return problems;
}

Problems check_old_copy(const Config& config, Directory& directory, const Move& move,
                        const Scope& scope, SessionPool& old_shard, bool compare_rows) {
  const std::vector<SealBatch> seal_batches =
      load_seal_batches(directory, move.id, scope.tenants());
  Problems problems = check_owners(config, directory, move, scope.tenants());
  std::set<std::string> disowned;
  for (const Problem& problem : problems) {
    disowned.insert(problem.object);
  }
  const auto add = [&](const Problems& more) {
    std::ranges::copy_if(more, std::back_inserter(problems),
                         [&](const Problem& each) { return !disowned.contains(each.object); });
  };
  add(find_stale_owners(old_shard.endpoint(), scope.tenants()));
  add(check_marks(config, move, seal_batches));
  if (compare_rows) {
    add(check_sealed_rows(apply_throttle_overrides(config, directory, move.id), scope, old_shard,
                          seal_batches));
  }
  return problems;
}

}  // namespace pgreshard

#include "operations/verify/verify_copies.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/directory/moves/seals.hpp"
#include "core/directory/schema_migration.hpp"
#include "core/directory/verifications.hpp"
#include "core/ownership/schema_reader.hpp"
#include "cutover/protocol/cutover_protocol.hpp"
#include "mover/replication/sync_point_access.hpp"
#include "mover/rollback/rollback.hpp"
#include "mover/verification/comparison.hpp"
#include "mover/verification/sealing.hpp"

namespace pgreshard {
namespace {

const std::string kVerificationAlarm = "verification failed; `pgreshard verify` says why";

using TenantsInMoves = std::set<std::pair<MoveId, TenantId>>;

// The old copies that a later move is writing to. They are that move's to compare.
TenantsInMoves find_reversed_copies(const std::vector<Move>& moves) {
  TenantsInMoves reversed;
  for (const Move& move : moves) {
    for (const TenantId& tenant : move.reverses ? move.get_copying_tenants() : Tenants()) {
      reversed.emplace(*move.reverses, tenant);
    }
  }
  return reversed;
}

std::optional<SecondCopy::Kind> classify_second_copy(const Move& move, const TenantState& tenant,
                                                     const TenantsInMoves& reversed) {
  if (is_copying(tenant.stage) && tenant.goal != Stage::aborted) {
    return tenant.has_completed(Stage::backfill) ? SecondCopy::Kind::followed
                                                 : SecondCopy::Kind::partial;
  }
  if (tenant.stage == Stage::hold && !reversed.contains({move.id, tenant.tenant})) {
    return SecondCopy::Kind::sealed;
  }
  return std::nullopt;
}

// Alarms that others raised stay.
void end_verification_alarm(Directory& directory, const Move& move, const Tenants& sound) {
  const Tenants alarmed =
      move.select_tenants([](const TenantState& each) { return each.alarm == kVerificationAlarm; });
  set_alarm(directory, move.id, intersect(alarmed, sound), "");
}

// A copy that failed serves no reads, and is not cut over until it has passed again.
void invalidate_copy(const Config& config, Directory& directory, const SecondCopy& copy,
                     const SessionOptions& options) {
  invalidate_verification(directory, copy.move.id, copy.tenants);
  clear_verification_progress(directory, copy.move.id);
  set_alarm(directory, copy.move.id, copy.tenants, kVerificationAlarm);
  CutoverProtocol(config, directory, std::make_shared<ShardingSchema>(), copy.move.source,
                  copy.move.destination, options)
      .cancel_cutover(copy.tenants);
}

Comparison compare_followed_copy(const Config& config, Directory& directory,
                                 const VerifyRequest& request, const SecondCopy& copy,
                                 bool repair) {
  Comparison result;
  run_with_sync_points(
      config, directory, copy.move.id, copy.tenants, repair, [&](Replicator& replicator) {
        result = compare_in_rounds(config, directory,
                                   {copy.move.id, "command", request.show_values, request.deadline},
                                   replicator);
        if (result.differences.rows() > 0 || !result.violations.empty()) {
          invalidate_copy(config, directory, copy, replicator.source().options());
        } else if (result.finished) {
          end_verification_alarm(directory, load_move(directory, copy.move.id), copy.tenants);
        }
      });
  return result;
}

void verify_followed_copy(const Config& config, Directory& directory, const VerifyRequest& request,
                          const SecondCopy& copy, VerifyReport& report) {
  Comparison result;
  try {
    result = compare_followed_copy(config, directory, request, copy, false);
  } catch (const PreconditionError& refusal) {
    // A copy that is ahead of its source cannot even be compared without being repaired.
    if (!request.repair || refusal.problems().front().get_check() != "lost-commits") {
      throw;
    }
    result = compare_followed_copy(config, directory, request, copy, true);
  }
  if (const std::int64_t found = result.differences.rows(); request.repair && found > 0) {
    result = compare_followed_copy(config, directory, request, copy, true);
    report.repaired_rows += std::max<std::int64_t>(found - result.differences.rows(), 0);
  }
  const std::string what = fmt::format("{} rows of {} on {} against {}{}", result.rows,
                                       describe(copy.tenants), copy.shard(), copy.move.source,
                                       result.resumed ? ", from where an earlier run stopped" : "");
  report.rows += result.rows;
  report.compared.push_back({copy.part_name(), what});
  if (!result.finished) {
    report.not_compared.push_back({copy.part_name(), "the rest of the rows, for lack of time"});
  }
  report.add_problems(result.differences.problems(
      copy.shard(),
      fmt::format("find what wrote to the copy, then run `pgreshard verify {} --repair`",
                  copy.tenants.size() == 1 ? copy.tenants[0].text : "TENANT...")));
  report.add_problems(result.violations);
  report.differences.push_back({copy.move.id, copy.shard(), std::move(result.differences)});
}

// The seal of each tenant whose old copy is not being written to.
std::map<TenantId, Epoch> find_valid_seals(Directory& directory, const SecondCopy& copy) {
  std::map<TenantId, Epoch> seals;
  for (const SecondCopy& now : find_second_copies(directory, copy.tenants)) {
    if (now.move.id == copy.move.id && now.kind == SecondCopy::Kind::sealed) {
      for (const SealBatch& seal_batch : load_seal_batches(directory, now.move.id, now.tenants)) {
        for (const SealBatch::Seal& seal : seal_batch.seals) {
          seals[seal.tenant] = seal_batch.epoch;
        }
      }
    }
  }
  return seals;
}

struct SealFindings {
  Tenants compared;
  Tenants broken;
  Problems problems;
};

// This takes no lease, so a cleanup or a rollback may begin meanwhile. That is no broken seal.
SealFindings check_standing_seals(const Config& config, Directory& directory,
                                  const SecondCopy& copy, const Scope& scope,
                                  SessionPool& old_shard) {
  const std::map<TenantId, Epoch> before = find_valid_seals(directory, copy);
  const Problems problems = check_old_copy(config, directory, copy.move, scope, old_shard, true);
  if (!problems.empty() && are_moves_suspended(directory)) {
    throw_migration_pending(directory);
  }
  SealFindings findings;
  for (const auto& [tenant, epoch] : find_valid_seals(directory, copy)) {
    if (before.contains(tenant) && before.at(tenant) == epoch) {
      findings.compared.push_back(tenant);
    }
  }
  for (Problem problem : problems) {
    const TenantId tenant{problem.object};
    if (std::binary_search(findings.compared.begin(), findings.compared.end(), tenant)) {
      problem.object = describe(Tenants{tenant});
      findings.broken.push_back(tenant);
      findings.problems.push_back(std::move(problem));
    }
  }
  return findings;
}

void verify_sealed_copy(const Config& config, Directory& directory, const VerifyRequest& request,
                        const SecondCopy& copy, VerifyReport& report) {
  SessionPool old_shard(config.shard(copy.shard()),
                        static_cast<std::size_t>(config.move.parallelism));
  const Scope scope(read_sharding_schema(old_shard[0], config), copy.tenants);
  if (request.reseal) {
    seal_old_copy(config, directory, copy.move, scope, old_shard, "");
    set_alarm(directory, copy.move.id, copy.tenants, "");
  }
  SealFindings findings = check_standing_seals(config, directory, copy, scope, old_shard);
  // A repair would wipe out a late write, so a broken seal stops it.
  if (const Tenants intact = subtract(findings.compared, findings.broken);
      request.repair && !intact.empty()) {
    repair_old_copy(config, directory, copy.move, intact);
    report.compared.push_back(
        {copy.part_name(), fmt::format("brought the old copy of {} up to date", describe(intact))});
    findings = check_standing_seals(config, directory, copy, scope, old_shard);
  }
  report.add_problems(findings.problems);
  set_alarm(directory, copy.move.id, findings.broken, kVerificationAlarm);
  end_verification_alarm(directory, copy.move, subtract(findings.compared, findings.broken));
  if (!findings.compared.empty()) {
    report.compared.push_back(
        {copy.part_name(),
         fmt::format("the old copy of {} on {} against its seal, not against the owner's new rows",
                     describe(findings.compared), copy.shard())});
  }
  if (const Tenants unsealed = subtract(copy.tenants, findings.compared); !unsealed.empty()) {
    report.not_compared.push_back(
        {copy.part_name(),
         fmt::format("the old copy of {} on {} has no seal yet; if no other command is "
                     "running, run `pgreshard resume`",
                     describe(unsealed), copy.shard())});
  }
}

}  // namespace

std::string SecondCopy::part_name() const {
  constexpr std::array<std::string_view, 3> kNames{"backfill", "copy", "seal"};
  return fmt::format("{} of move {}", kNames.at(std::to_underlying(kind)), move.id.value);
}

std::vector<SecondCopy> find_second_copies(Directory& directory, const Tenants& tenants) {
  const std::vector<Move> moves = load_live_moves(directory);
  const TenantsInMoves reversed = find_reversed_copies(moves);
  std::vector<SecondCopy> copies;
  for (const Move& move : moves) {
    std::map<SecondCopy::Kind, Tenants> by_kind;
    for (const TenantState& each : move.tenants) {
      const auto kind = classify_second_copy(move, each, reversed);
      if (kind &&
          (tenants.empty() || std::binary_search(tenants.begin(), tenants.end(), each.tenant))) {
        by_kind[*kind].push_back(each.tenant);
      }
    }
    for (auto& [kind, members] : by_kind) {
      copies.push_back({kind, move, std::move(members)});
    }
  }
  return copies;
}

void verify_second_copy(const Config& config, Directory& directory, const VerifyRequest& request,
                        const SecondCopy& copy, VerifyReport& report) {
  switch (copy.kind) {
    case SecondCopy::Kind::partial:
      report.not_compared.push_back(
          {copy.part_name(), fmt::format("the copy of {} on {} is not complete yet",
                                         describe(copy.tenants), copy.shard())});
      return;
    case SecondCopy::Kind::followed:
      verify_followed_copy(config, directory, request, copy, report);
      return;
    case SecondCopy::Kind::sealed:
      verify_sealed_copy(config, directory, request, copy, report);
      return;
  }
}

}  // namespace pgreshard

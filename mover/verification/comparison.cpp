#include "mover/verification/comparison.hpp"

#include <mutex>
#include <nlohmann/json.hpp>

#include "core/directory/verifications.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/failpoint.hpp"
#include "core/util/system/parallel.hpp"
#include "mover/replication/throttle.hpp"
#include "verifier/checksum/comparer.hpp"
#include "verifier/checksum/constraints.hpp"

namespace pgreshard {
namespace {

constexpr std::int64_t kChunksPerComparisonRound = 256;

struct ComparisonRound {
  std::size_t next_batch = 0;
  ComparedAmount amount;
};

// The throttle acts between rounds, so a round reads no more than the rate allows for its length.
std::int64_t get_round_byte_limit(const Config& config, Duration length) {
  const std::int64_t bytes = config.move.chunk_size * kChunksPerComparisonRound;
  const auto& rate = config.throttle.max_rate;
  return rate ? std::min(bytes, *rate * length.count() / 1000) : bytes;
}

// Batches are begun in order and all that are begun are finished, so one index says what is done.
ComparisonRound compare_one_round(Comparer& comparer, const std::vector<ChunkBatch>& batches,
                                  std::size_t first, const std::string& snapshot, Deadline end,
                                  std::int64_t max_bytes) {
  std::mutex mutex;
  ComparisonRound round{first, {}};
  bool failed = false;
  run_in_parallel(
      std::min(comparer.parallelism(), batches.size() - first), [&](std::size_t worker_index) {
        std::unique_lock lock(mutex);
        while (
            !failed && round.next_batch < batches.size() &&
            (round.next_batch == first || (Clock::now() < end && round.amount.bytes < max_bytes))) {
          const ChunkBatch& batch = batches[round.next_batch++];
          lock.unlock();
          try {
            const ComparedAmount amount = comparer.compare(batch, worker_index, snapshot);
            lock.lock();
            round.amount.rows += amount.rows;
            round.amount.bytes += amount.bytes;
          } catch (...) {
            lock.lock();
            failed = true;
            throw;
          }
        }
      });
  return round;
}

Problems check_unenforced_constraints(Replicator& replicator, const std::string& snapshot) {
  CopyPair pair(replicator.scope(), replicator.source()[0], replicator.destination()[0], snapshot);
  Problems problems = check_deferrable_constraints(pair.session(kCopy), replicator.scope());
  problems.append_range(check_foreign_keys(pair));
  return problems;
}

}  // namespace

Comparison compare_in_rounds(const Config& config, Directory& directory,
                             const ComparisonRequest& request, Replicator& replicator) {
  // It may change at a sync point, as tenants leave a mirror's feed.
  const Scope& scope = replicator.scope();
  const std::string subject = request.purpose + format_array(to_strings(scope.tenants()));
  const nlohmann::json stored = load_verification_progress(directory, request.move, subject);
  Comparison result{DifferenceReport(request.show_values), {}, 0, !stored.is_null()};
  const std::vector<ChunkBatch> batches = plan_checksum_chunks(
      replicator.source()[0], scope, scope.sharding_schema().with_role(TableRole::tenant),
      config.move.chunk_size,
      result.resumed ? ChunkPosition{stored.at("table"), stored.at("bounds")} : ChunkPosition{});
  Comparer comparer(scope, replicator.source(), replicator.destination(),
                    [&](CopyPair& pair, const ClassifiedTable& table, const RowDifferences& rows) {
                      result.differences.add(pair, table, rows);
                    });

  // Each round is trusted only after the next sync point, which throws if a table was rewritten.
  std::string snapshot = replicator.advance_to_next_sync_point();
  for (std::size_t next = 0; next < batches.size();) {
    const ComparisonRound round = compare_one_round(
        comparer, batches, next, snapshot,
        std::min(request.deadline, Clock::now() + replicator.get_round_length()),
        get_round_byte_limit(apply_throttle_overrides(config, directory, request.move),
                             replicator.get_round_length()));
    next = round.next_batch;
    result.rows += round.amount.rows;
    replicator.report_progress("verifying",
                               static_cast<double>(next) / static_cast<double>(batches.size()),
                               round.amount.bytes);
    snapshot = replicator.advance_to_next_sync_point();
    if (next < batches.size() && result.differences.rows() == 0) {
      const ChunkPosition position = get_batch_position(batches, next);
      store_verification_progress(directory, request.move, subject,
                                  {{"table", position.table}, {"bounds", position.bounds}});
    }
    hit_failpoint("verify-round");
    if (next < batches.size() && Clock::now() >= request.deadline) {
      return result;
    }
  }
  result.violations = check_unenforced_constraints(replicator, snapshot);
  if (!result.violations.empty()) {
    replicator.advance_to_next_sync_point();
  }
  clear_verification_progress(directory, request.move, subject);
  result.finished = true;
  return result;
}

}  // namespace pgreshard

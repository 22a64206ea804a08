#include "operations/sampling/sample_analyzer.hpp"

#include <algorithm>
#include <utility>

#include "core/ownership/classification/owner_paths.hpp"

namespace pgreshard {
namespace {

// About 15,000 changes.
constexpr std::size_t kMaxSampleBatchBytes = 4 * kMegabyte;

std::size_t estimate_change_bytes(const SampledChange& change) {
  std::size_t bytes = sizeof(change);
  for (const Key* row : {&change.old_row, &change.new_row}) {
    for (const std::optional<std::string>& value : *row) {
      bytes += sizeof(value) + (value ? value->size() : 0);
    }
  }
  return bytes;
}

}  // namespace

SampleAnalyzer::SampleAnalyzer(const ShardingSchema& sharding_schema,
                               const ClassifiedTable* tenant_table,
                               const std::vector<Tenants>& together, SampleReport& report)
    : sharding_schema_(sharding_schema),
      tenant_table_(tenant_table),
      report_(report),
      tables_(plan_sampled_tables(sharding_schema)),
      decoder_(tables_),
      resolver_(tables_),
      classifier_(sharding_schema, together) {}

void SampleAnalyzer::set_snapshot(OwnerSnapshot& snapshot) {
  flush();
  snapshot_ = &snapshot;
  resolver_.evict_visible_rows(snapshot.get_visibility());
}

void SampleAnalyzer::add_message(const pgoutput::Message& message) {
  if (const auto* begin = std::get_if<pgoutput::Begin>(&message)) {
    open_chunk_ = {.transaction_id = begin->transaction};
    is_transaction_skipped_ = snapshot_->get_visibility().shows(begin->transaction);
  } else if (const auto* relation = std::get_if<pgoutput::Relation>(&message)) {
    decoder_.add_relation(*relation);
  } else if (const auto* change = std::get_if<pgoutput::Change>(&message)) {
    add_change(*change);
  } else if (std::holds_alternative<pgoutput::Commit>(message)) {
    commit_transaction();
  }
}

void SampleAnalyzer::add_change(const pgoutput::Change& change) {
  if (decoder_.is_own_transaction_marker(change) && open_chunk_.is_first &&
      open_chunk_.changes.empty()) {
    is_transaction_skipped_ = true;
  }
  std::optional<SampledChange> decoded =
      is_transaction_skipped_ ? std::nullopt : decoder_.decode(change);
  if (!decoded) {
    return;
  }
  open_chunk_bytes_ += estimate_change_bytes(*decoded);
  open_chunk_.changes.push_back(std::move(*decoded));
  if (open_chunk_bytes_ >= kMaxSampleBatchBytes) {
    batch_.push_back(std::exchange(
        open_chunk_, {.transaction_id = open_chunk_.transaction_id, .is_first = false}));
    open_chunk_bytes_ = 0;
    flush();
  }
}

void SampleAnalyzer::commit_transaction() {
  if (open_chunk_.is_first && open_chunk_.changes.empty()) {
    return;
  }
  open_chunk_.is_last = true;
  batch_.push_back(std::exchange(open_chunk_, {}));
  batch_bytes_ += std::exchange(open_chunk_bytes_, 0);
  if (batch_bytes_ >= kMaxSampleBatchBytes) {
    flush();
  }
}

void SampleAnalyzer::flush() {
  const std::vector<TransactionChunk> batch = std::exchange(batch_, {});
  batch_bytes_ = 0;
  if (batch.empty()) {
    return;
  }
  resolver_.prefetch(*snapshot_, batch);
  for (const TransactionChunk& chunk : batch) {
    classify_chunk(chunk);
  }
}

void SampleAnalyzer::classify_chunk(const TransactionChunk& chunk) {
  std::vector<std::vector<RowOwner>> owners = resolver_.resolve(chunk);
  for (std::size_t i = 0; i < owners.size(); ++i) {
    const SampledChange& change = chunk.changes[i];
    ++report_.row_count;
    if (std::ranges::contains(owners[i], RowOwner::Kind::unknown, &RowOwner::kind)) {
      ++report_.unresolved_row_counts[tables_[change.table].table->name.display()];
    }
    classifier_.add_write(summary_, make_row_write(change, std::move(owners[i])));
  }
  if (chunk.is_last) {
    report_.add_transaction(sharding_schema_, classifier_.classify(std::exchange(summary_, {})));
  }
}

RowWrite SampleAnalyzer::make_row_write(const SampledChange& change,
                                        std::vector<RowOwner> owners) const {
  const SampledTable& table = tables_[change.table];
  RowWrite write{change.table, change.operation, std::move(owners)};
  if (change.operation == RowOperation::insert && table.table == tenant_table_) {
    const Column* key = find_single_primary_key(*tenant_table_);
    if (key != nullptr && std::ranges::contains(table.columns, key->name)) {
      write.created_tenant = {table.get_value(change.new_row, key->name).value_or("")};
    }
  }
  if (change.operation == RowOperation::update) {
    for (std::size_t i = 0; i < table.columns.size(); ++i) {
      const std::string& column = table.columns[i];
      if (!change.new_row[i]) {
        write.null_columns.push_back(column);
      }
      if (change.old_row[i] != change.new_row[i] &&
          std::ranges::contains(table.table->key, column)) {
        write.changed_key_columns.push_back(column);
      }
    }
  }
  return write;
}

}  // namespace pgreshard

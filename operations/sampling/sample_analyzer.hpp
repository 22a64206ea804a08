#pragma once

#include <optional>
#include <vector>

#include "core/config/config.hpp"
#include "operations/sampling/change_decoder.hpp"
#include "operations/sampling/owner_resolver.hpp"
#include "operations/sampling/sample_report.hpp"

namespace pgreshard {

// Turns pgoutput's messages into a SampleReport, in batches of bounded size.
class SampleAnalyzer {
 public:
  // All arguments passed by reference must outlive it, but `together`. `tenant_table` may be null.
  SampleAnalyzer(const ShardingSchema& sharding_schema, const ClassifiedTable* tenant_table,
                 const std::vector<Tenants>& together, SampleReport& report);

  // Finishes the current batch, and uses `snapshot` from now on. Every transaction that it shows
  // must have been added already, or is skipped.
  void set_snapshot(OwnerSnapshot& snapshot);
  void add_message(const pgoutput::Message& message);
  // Classifies the transactions that have been added.
  void flush();

 private:
  void add_change(const pgoutput::Change& change);
  void commit_transaction();
  [[nodiscard]] RowWrite make_row_write(const SampledChange& change,
                                        std::vector<RowOwner> owners) const;
  void classify_chunk(const TransactionChunk& chunk);

  const ShardingSchema& sharding_schema_;
  const ClassifiedTable* tenant_table_;
  SampleReport& report_;
  std::vector<SampledTable> tables_;
  SampledChangeDecoder decoder_;
  OwnerResolver resolver_;
  TransactionClassifier classifier_;
  OwnerSnapshot* snapshot_ = nullptr;

  TransactionChunk open_chunk_;
  std::size_t open_chunk_bytes_ = 0;
  bool is_transaction_skipped_ = false;
  std::vector<TransactionChunk> batch_;
  std::size_t batch_bytes_ = 0;
  TransactionSummary summary_;  // of the transaction whose chunks are being classified
};

}  // namespace pgreshard

#include "copier/shared/transaction_queue.hpp"

#include <rapidcheck.h>
#include <rapidcheck/catch.h>

#include "tests/support/harness.hpp"

namespace pgreshard {

TEST_CASE("a queue of shared row transactions") {
  rc::prop("accounts for every change, and passes no transaction that it still has", [] {
    const std::array<ClassifiedTable, 3> tables;
    TransactionQueue queue;
    std::map<std::uint32_t, const ClassifiedTable*> queued;  // by id, which is also the commit LSN
    std::uint32_t last_id = 0;
    for (int step = *rc::gen::inRange(1, 60); step > 0; --step) {
      if (*rc::gen::inRange(0, 4) > 0) {
        const ClassifiedTable* table = &tables.at(*rc::gen::inRange<std::size_t>(0, tables.size()));
        queued[++last_id] = table;
        queue.push(std::make_shared<SharedRowTransaction>(SharedRowTransaction{
                       .id = last_id,
                       .commit = {last_id},
                       .changes = {{table, {"key"}}},
                       .byte_count = *rc::gen::element<std::size_t>(1000, kMaxSharedRowBytes / 2)}),
                   {last_id + 1});
        continue;
      }
      const auto invisible = *rc::gen::inRange<std::uint32_t>(0, last_id + 1);
      const TransactionQueue::Batch batch =
          queue.take([&](std::uint32_t id) { return id != invisible; });
      for (const auto& transaction : batch.transactions) {
        const ClassifiedTable* table = queued.extract(transaction->id).mapped();
        const bool is_accounted_for =
            transaction->changes.empty()
                ? transaction->needs_sync_point && transaction->tables_to_compare.contains(table)
                : transaction->changes.front().table == table;
        RC_ASSERT(is_accounted_for);
      }
      RC_ASSERT(queued.size() == queued.count(invisible));
      RC_ASSERT(batch.position.value ==
                (queued.empty() ? last_id + (last_id > 0 ? 1 : 0) : invisible));
    }
  });
}

TEST_CASE("a queue that overflows with small transactions keeps their tables, in bounded memory") {
  const std::array<ClassifiedTable, 2> tables;
  TransactionQueue queue;
  for (std::uint32_t id = 1; id <= 5 * kMaxInvisibleCommits; ++id) {
    queue.push(std::make_shared<SharedRowTransaction>(
                   SharedRowTransaction{.id = id,
                                        .commit = {id},
                                        .changes = {{&tables.at(id == 1 ? 0 : 1), {"key"}}},
                                        .byte_count = 1000}),
               {id + 1});
  }

  const TransactionQueue::Batch batch = queue.take_all();

  CHECK(batch.transactions.size() < 3 * kMaxInvisibleCommits);
  CHECK(batch.transactions.front()->tables_to_compare.contains(tables.data()));
  CHECK(batch.transactions.back()->id == 5 * kMaxInvisibleCommits);
}

}  // namespace pgreshard

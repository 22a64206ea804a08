#include "operations/install/install_differences.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <ranges>

#include "core/util/sql_text.hpp"
#include "operations/sql/copied_sequences.hpp"
#include "planner/differences/differences.hpp"

namespace pgreshard {
namespace {

// A statement that the server rejects stays a difference, which `check` reports.
void try_difference_statement(Session& shard, const Difference& difference) {
  try {
    shard.run(difference.statement);
  } catch (const SqlError& error) {
    if (error.is_retryable()) {
      throw;
    }
    // The server's message may quote the statement's values.
    spdlog::warn("cannot copy {}: {}", difference.name,
                 difference.printed_statement.empty() ? std::string(error.what())
                                                      : "SQLSTATE " + error.fields().state);
  }
}

}  // namespace

void copy_differences(const Config& config, const ShardingSchema& sharding_schema,
                      const ShardFacts& home, Session& shard, Steps& steps) {
  const auto find_remaining = [&] {
    return find_differences(home, read_shard_facts(shard, config, sharding_schema, true),
                            config.accept);
  };
  std::vector<Difference> remaining = find_remaining();
  if (remaining.empty()) {
    return;
  }
  const bool is_unused =
      shard.run("SELECT FROM pgreshard.guards WHERE state <> 'away' OR has_copy LIMIT 1").empty();
  std::vector<Difference> copied;
  std::ranges::copy_if(remaining, std::back_inserter(copied), [&](const Difference& difference) {
    return is_copied_by_install(difference, is_unused);
  });
  const auto is_same_kind = [](const Difference& left, const Difference& right) {
    return left.kind == right.kind;
  };
  for (const auto group : copied | std::views::chunk_by(is_same_kind)) {
    steps.take(
        {shard.name(), fmt::format("make {}.* equal to {}'s", group.front().kind, home.shard)},
        [&] {
          for (const Difference& difference : group) {
            try_difference_statement(shard, difference);
          }
        });
  }
  if (steps.dry_run()) {
    return;
  }
  if (!copied.empty()) {
    remaining = find_remaining();
  }
  for (const Problem& problem : describe_differences(remaining)) {
    spdlog::warn("no tenant can move until this is resolved: {}", describe(problem));
  }
}

void advance_copied_sequences(const ShardingSchema& sharding_schema, Session& shard, Steps& steps) {
  std::vector<std::string> tables;
  for (const ClassifiedTable* table : sharding_schema.with_role(TableRole::seed)) {
    tables.push_back(table->name.quoted());
  }
  std::string statements;
  for (const Row query : shard.query(std::string(sql::copied_sequences), {format_array(tables)})) {
    for (const Row statement : shard.run(query.text(0))) {
      statements += statement.view(0);
    }
  }
  if (!statements.empty()) {
    steps.take({shard.name(), "advance the sequences of the copied tables"},
               [&] { shard.run(statements); });
  }
}

}  // namespace pgreshard

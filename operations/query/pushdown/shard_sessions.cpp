#include "operations/query/pushdown/shard_sessions.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "core/ownership/scope.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "core/util/system/failpoint.hpp"
#include "core/util/system/parallel.hpp"
#include "operations/sql/text_order.hpp"

namespace pgreshard {
namespace {

constexpr std::size_t kGatheredAtOnce = kMegabyte;

std::string build_checksum_query(const Table& table, const std::string& from) {
  return fmt::format("SELECT sum(hashtextextended(ROW({})::text, 0)) FROM {}",
                     format_column_list(table.stored_columns(), "t"), from);
}

// Queries of one value, by what each describes.
std::map<std::string, std::string> read_shared_facts(const ReadQuery& query) {
  std::map<std::string, std::string> facts{{"its locale", std::string(sql::text_order)}};
  for (const auto& [name, named] : query.tables) {
    if (named.table->role == TableRole::reference) {
      facts["its copy of " + name.display()] =
          build_checksum_query(*named.table, named.spelling + " t");
    } else if (named.table->nulls == NullTenantRule::reference && query.tables.size() > 1) {
      facts["its reference rows of " + name.display()] = build_checksum_query(
          *named.table, fmt::format("{} t WHERE {} IS NULL", named.spelling,
                                    format_column_list({named.table->tenant_column}, "t")));
    }
  }
  return facts;
}

}  // namespace

ShardViews ShardSessions::open(const std::vector<std::string>& shards,
                               const OwnershipRequest& request) {
  sessions_.clear();
  ShardViews views;
  for (const std::string& shard : shards) {
    sessions_.try_emplace(shard);
    views.try_emplace(shard);
  }
  // Connecting comes first, so that the snapshots are taken close together.
  on_each([&](const std::string& shard, std::optional<Session>& connected) {
    connected.emplace(context_.config.shard(shard), SessionOptions{kQueryLabel});
  });
  for (const std::string& shard : shards) {
    session(shard).send(context_.begin);
    hit_failpoint("query-snapshot");
  }
  on_each([&](const std::string& shard, std::optional<Session>& connected) {
    connected->receive();
    views.at(shard) = read_shard_view(*connected, shard, context_.sharding_schema, request,
                                      [](const QualifiedName& name) { return name; });
  });
  return views;
}

bool ShardSessions::agree_with_home() {
  const Transaction reading(context_.home, context_.begin);
  std::atomic<bool> agree = true;
  for (const auto& fact : read_shared_facts(context_.query)) {
    const std::string on_home = context_.home.run(fact.second).front().text(0);
    on_each([&](const std::string& shard, std::optional<Session>& connected) {
      if (shard != context_.home.name() && connected->run(fact.second).front().view(0) != on_home) {
        spdlog::info("{} differs from {} in {}, so the query takes the slower way", shard,
                     context_.home.name(), fact.first);
        agree = false;
      }
    });
  }
  return agree;
}

bool ShardSessions::agree_on_replicated_parents(const Pushdown& plan, const ShardViews& views) {
  return std::ranges::all_of(plan.replicated_parents, [&](const auto& parent) {
    const ClassifiedTable& table = *parent.first;
    const Tenants parts = expand_to_parts(context_.sharding_schema.splits, {parent.second});
    const std::string sql = build_checksum_query(
        table, fmt::format("{} t WHERE {}", table.relation(),
                           Scope(std::make_shared<ShardingSchema>(context_.sharding_schema), parts)
                               .selects(table, "t")));
    std::mutex mutex;
    std::set<std::string> checksums;
    on_each([&](const std::string& shard, std::optional<Session>& connected) {
      const ShardOwnership& claims = views.at(shard).claims;
      if (std::ranges::any_of(
              parts, [&](const TenantId& part) { return claims.find_epoch(part).has_value(); })) {
        const std::string checksum = connected->run(sql).front().text(0);
        const std::scoped_lock lock(mutex);
        checksums.insert(checksum);
      }
    });
    if (checksums.size() > 1) {
      spdlog::info("a copy of {} is behind, so the query takes the slower way",
                   table.name.display());
    }
    return checksums.size() <= 1;
  });
}

void ShardSessions::gather(const Pushdown& plan, const ShardViews& views) {
  std::mutex mutex;
  const auto store = [&](const std::string& table, std::string& rows) {
    const std::scoped_lock lock(mutex);
    context_.home.run(fmt::format("COPY {} FROM STDIN", table));
    context_.home.write_copy(rows);
    context_.home.end_copy();
    rows.clear();
    hit_failpoint("query-gathered");
  };
  on_each([&](const std::string& shard, std::optional<Session>& connected) {
    for (const Pushdown::Part& part : plan.parts) {
      connected->run(fmt::format("COPY ({}) TO STDOUT", part.sql_on(views.at(shard))));
      std::string rows;
      while (const auto row = connected->read_copy()) {
        if (rows.append(*row).size() >= kGatheredAtOnce) {
          store(part.gathered, rows);
        }
      }
      store(part.gathered, rows);
    }
    connected.reset();
  });
}

void ShardSessions::on_each(
    const std::function<void(const std::string&, std::optional<Session>&)>& work) {
  run_in_parallel(sessions_.size(), [&](std::size_t worker_index) {
    auto& entry = *std::next(sessions_.begin(), static_cast<std::ptrdiff_t>(worker_index));
    work(entry.first, entry.second);
  });
}

}  // namespace pgreshard

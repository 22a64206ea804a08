#include "verifier/sql/unique_values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <list>
#include <map>
#include <utility>

#include "core/postgres/connection/search_path.hpp"
#include "core/postgres/cursor.hpp"
#include "core/util/sql_text.hpp"
#include "verifier/audit.hpp"

// A value that a unique constraint once kept unique over all tenants is on one shard only. Each
// shard sends sorted 128-bit digests of its values, and the lists are merged.
namespace pgreshard {
namespace {

constexpr std::size_t kIndexesPerCursor = 50;
constexpr std::size_t kDuplicatesShown = 5;

struct GlobalIndex {
  const ClassifiedTable* table = nullptr;
  std::string name;
  std::string query;  // of the index's number, a digest, the tenant, and the row's key
};

struct Duplicates {
  std::int64_t count = 0;
  std::vector<std::string> examples;
};

// False if it holds the tenant, the key of the row's owner, or a UUID that the server makes up.
bool can_collide_across_shards(const ClassifiedTable& table, const Index& index) {
  const auto holds = [&](const std::string& column) {
    return !column.empty() && std::ranges::contains(index.columns, column);
  };
  const bool holds_parent =
      table.paths.size() == 1 && std::ranges::all_of(table.paths[0].columns, holds);
  return !holds(table.tenant_column) && !holds_parent &&
         std::ranges::none_of(table.columns, [&](const Column& column) {
           return holds(column.name) && column.base_type == "uuid" &&
                  !column.default_expression.empty();
         });
}

// `index` is a row of unique_values.sql.
std::string build_digests_query(const ShardingSchema& sharding_schema, const ClassifiedTable& table,
                                const Row& index, std::size_t number) {
  const std::string key =
      table.key.empty() ? "''"
                        : fmt::format("concat_ws(', ', {})", format_column_list(table.key, "t"));
  return fmt::format(
      "SELECT {0}, encode(substr(sha256(textsend('{0}' || ROW({1})::text)), 1, 16), 'hex')::uuid, "
      "{2}::text COLLATE \"C\", {3} COLLATE \"C\" FROM {4} t "
      "WHERE {5} AND ({6} OR num_nulls({1}) = 0) AND {2} IS NOT NULL AND {7}",
      number, index.view(3), build_owner_expression(sharding_schema, table, "t"), key,
      table.relation(), index.view(4), index.boolean(5),
      build_live_row_condition(sharding_schema, table));
}

std::vector<GlobalIndex> find_global_indexes(const AuditedShard& shard) {
  std::vector<GlobalIndex> indexes;
  for (const Row& row : query_catalog(*shard.session, sql::unique_values)) {
    const ClassifiedTable* table = shard.sharding_schema->find({row.text(0), row.text(1)});
    if (table != nullptr && table->role == TableRole::tenant &&
        std::ranges::any_of(table->indexes, [&](const Index& index) {
          return index.name == row.view(2) && can_collide_across_shards(*table, index);
        })) {
      indexes.push_back({table, row.text(2),
                         build_digests_query(*shard.sharding_schema, *table, row, indexes.size())});
    }
  }
  return indexes;
}

struct ShardDigests {
  std::string shard;
  CursorReader cursor;

  [[nodiscard]] std::string_view digest() const { return cursor.row().view(1); }
  [[nodiscard]] std::string_view tenant() const { return cursor.row().view(2); }
  [[nodiscard]] std::string place() const {
    return fmt::format("({}) of tenant {} on {}", cursor.row().view(3), tenant(), shard);
  }
};

void merge_digests(std::vector<ShardDigests> lists, std::map<std::int64_t, Duplicates>& found) {
  const auto by_digest = [](const ShardDigests& left, const ShardDigests& right) {
    return left.digest() < right.digest();
  };
  std::erase_if(lists, [](const ShardDigests& list) { return list.cursor.ended(); });
  while (lists.size() > 1) {
    const auto first = std::min_element(lists.begin(), lists.end(), by_digest);
    // A tenant that is cut over between two shards' snapshots shows on both.
    const auto twin = std::find_if(first + 1, lists.end(), [&](const ShardDigests& other) {
      return other.digest() == first->digest() && other.tenant() != first->tenant();
    });
    if (twin != lists.end()) {
      Duplicates& duplicates = found[first->cursor.row().integer(0)];
      if (std::cmp_less_equal(++duplicates.count, kDuplicatesShown)) {
        duplicates.examples.push_back(fmt::format("{} and {}", first->place(), twin->place()));
      }
    }
    first->cursor.advance();
    if (first->cursor.ended()) {
      lists.erase(first);
    }
  }
}

void find_duplicates(const AuditedFleet& fleet, const std::vector<const AuditedShard*>& shards,
                     const std::vector<std::string>& queries,
                     std::map<std::int64_t, Duplicates>& found) {
  std::list<Session> sessions;
  for (const AuditedShard* shard : shards) {
    sessions.emplace_back(fleet.config.shard(shard->name()))
        .send("BEGIN READ ONLY; " +
              build_sorted_cursor_sql(
                  "digests", fmt::format("{} ORDER BY 2", fmt::join(queries, " UNION ALL "))));
  }
  std::vector<ShardDigests> lists;
  for (Session& session : sessions) {
    session.receive();
    lists.push_back({session.name(), CursorReader(session, "digests", 10000)});
  }
  merge_digests(std::move(lists), found);
}

}  // namespace

Problems audit_unique_values(const AuditedFleet& fleet) {
  std::vector<const AuditedShard*> serving;
  for (const AuditedShard& shard : fleet.shards) {
    if (shard.is_home ||
        !shard.session
             ->run(
                 "SELECT FROM pgreshard.guards WHERE state IN ('open', 'armed', 'closed') LIMIT 1")
             .empty()) {
      serving.push_back(&shard);
    }
  }
  if (serving.size() < 2) {
    return {};
  }
  const std::vector<GlobalIndex> indexes = find_global_indexes(*serving.front());
  std::map<std::int64_t, Duplicates> found;
  RateLimiter rate_limiter(fleet.config.throttle.max_rate);
  for (std::size_t first = 0; first < indexes.size(); first += kIndexesPerCursor) {
    rate_limiter.wait();
    std::vector<std::string> queries;
    for (std::size_t i = first; i < std::min(indexes.size(), first + kIndexesPerCursor); ++i) {
      queries.push_back(indexes[i].query);
      rate_limiter.consume(indexes[i].table->bytes);
    }
    find_duplicates(fleet, serving, queries, found);
  }
  Problems problems;
  for (const auto& [number, duplicates] : found) {
    const GlobalIndex& index = indexes.at(static_cast<std::size_t>(number));
    problems.push_back(
        {"unique-values",
         fmt::format("{} of {}", format_display_name(index.name), index.table->name.display()),
         fmt::format("{} of its values are on more than one shard, such as in the rows {}",
                     duplicates.count, fmt::join(duplicates.examples, "; ")),
         "change one row of each pair; until then these tenants cannot share a shard"});
  }
  return problems;
}

}  // namespace pgreshard

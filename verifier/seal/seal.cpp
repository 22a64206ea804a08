#include "verifier/seal/seal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <nlohmann/json.hpp>

#include "core/postgres/connection/transaction.hpp"
#include "core/postgres/replication/snapshot.hpp"
#include "core/util/rate_limiter.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/parallel.hpp"
#include "verifier/checksum/checksum_chunks.hpp"
#include "verifier/checksum/copy_pair.hpp"
#include "verifier/sql/written_since.hpp"

namespace pgreshard {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(QualifiedName, schema, name)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SealedColumn, name, number, type)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SealedTable, name, oid, columns, key)

namespace {

TableReading match_table(const SealedTable& sealed, const SealedTable& present,
                         const ClassifiedTable& table) {
  TableReading reading{&table, {}, {}};
  for (const SealedColumn& column : sealed.columns) {
    // A table that was made anew, as by a restore, has other numbers but the same names.
    const auto found = std::ranges::find_if(present.columns, [&](const SealedColumn& each) {
      return present.oid == sealed.oid ? each.number == column.number : each.name == column.name;
    });
    reading.columns.push_back(found == present.columns.end() ? nullptr
                                                             : &table.column(found->name));
  }
  for (const std::size_t position : sealed.key) {
    reading.key.push_back(reading.columns.at(position));
  }
  if (std::ranges::contains(reading.key, nullptr)) {
    reading.key.clear();
  }
  return reading;
}

// Each column is taken for its widest form, so that widening it changes nothing.
std::string build_sealed_key_hash(const TableReading& reading) {
  Table key;
  std::vector<std::string> names;
  for (const Column* column : reading.key) {
    // The sums are by tenant already.
    if (column->name != reading.table->tenant_column) {
      Column& part = key.columns.emplace_back(*column);
      part.type = part.base_type;
      part.not_null = true;
      if (part.base_type == "integer" || part.base_type == "smallint") {
        part.base_type = "bigint";
      }
      names.push_back(part.name);
    }
  }
  return build_row_hash(key, names, "t", TextForm::stored);
}

const char* build_grouping(bool has_one_tenant, bool is_partitioned) {
  if (is_partitioned) {
    return has_one_tenant ? "GROUP BY 4" : "GROUP BY 2, 4";
  }
  return has_one_tenant ? "HAVING count(*) > 0" : "GROUP BY 2";
}

std::string build_sums_query(const Scope& scope, const ChecksumChunk& chunk, std::size_t index,
                             const TableReading& reading) {
  const ClassifiedTable& table = *chunk.table;
  const std::string key_hash = build_sealed_key_hash(reading);
  std::vector<std::string> sums{"count(*)"};
  for (const Column* column : reading.columns) {
    const bool skipped = column == nullptr || column->name == table.tenant_column;
    sums.push_back(skipped ? "0"
                           : fmt::format("sum({})", build_value_hash(*column, "t", key_hash,
                                                                     TextForm::stored)));
  }
  const ShardingSchema& sharding_schema = scope.sharding_schema();
  const bool one_tenant = scope.tenants().size() == 1 && sharding_schema.has_one_owner(table);
  // A join finds the owners many times faster than a lookup for each row.
  const bool joins = !one_tenant && !table.paths.empty() && sharding_schema.has_one_owner(table);
  std::string owner = build_part_expression(sharding_schema, table, "t");
  if (one_tenant) {
    owner = quote_literal(scope.tenants().front().text);
  } else if (joins) {
    owner = R"((pgreshard_tenant::text COLLATE "default"))";
  }
  return fmt::format(
      "SELECT {}, {}::text, array_to_string(ARRAY[{}]::numeric[], ' '), {} FROM {} t{} WHERE {} {}",
      index, owner, join_with_commas(sums), table.partitioned ? "t.tableoid" : "0::oid",
      table.relation(),
      joins ? fmt::format(", LATERAL ({}) pgreshard_owner",
                          build_owners_query(sharding_schema, table, "t"))
            : "",
      all_of({scope.selects(table, "t"), chunk.range.condition(table, "t")}),
      build_grouping(one_tenant, table.partitioned));
}

void add_sums(ColumnSums& total, std::string_view decimals) {
  for (std::size_t i = 0; !decimals.empty(); ++i) {
    const std::size_t length = std::min(decimals.find(' '), decimals.size());
    total.resize(std::max(total.size(), i + 1));
    total[i] += parse_sum_modulo_2_64(decimals.substr(0, length));
    decimals.remove_prefix(std::min(length + 1, decimals.size()));
  }
}

// Each column has another odd weight, so that an exchange of two columns' values changes the sum.
void add_partition_sums(ColumnSums& total, std::string_view decimals) {
  ColumnSums columns;
  add_sums(columns, decimals);
  total.resize(2);
  total[0] += columns.front();
  for (std::size_t i = 1; i < columns.size(); ++i) {
    total[1] += columns[i] * (2 * i + 1);
  }
}

}  // namespace

SealShape read_shape(Session& shard, const ShardingSchema& sharding_schema) {
  const TableList tables = sharding_schema.with_role(TableRole::tenant);
  std::vector<std::string> oids;
  for (const ClassifiedTable* table : tables) {
    oids.push_back(std::to_string(table->oid));
  }
  std::map<std::pair<std::int64_t, std::string>, int> numbers;
  for (const Row& row : shard.query("SELECT attrelid, attname, attnum FROM pg_attribute "
                                    "WHERE attrelid = ANY ($1::oid[]) AND attnum > 0",
                                    {format_array(oids)})) {
    numbers[{row.integer(0), row.text(1)}] = static_cast<int>(row.integer(2));
  }
  SealShape shape;
  for (const ClassifiedTable* table : tables) {
    SealedTable& sealed = shape.emplace_back(SealedTable{table->name, table->oid, {}, {}});
    for (const Column& column : table->columns) {
      if (column.is_virtual) {
        continue;
      }
      const auto number = numbers.find({table->oid, column.name});
      if (number == numbers.end()) {
        throw RetryableError("seal.concurrent-write",
                             fmt::format("{} changed on {} while it was being read",
                                         table->name.display(), shard.name()));
      }
      if (std::ranges::contains(table->key, column.name)) {
        sealed.key.push_back(sealed.columns.size());
      }
      sealed.columns.push_back({column.name, number->second, column.type});
    }
  }
  return shape;
}

std::vector<TableReading> match_shape(const SealShape& sealed, const SealShape& present,
                                      const ShardingSchema& sharding_schema) {
  std::map<std::uint32_t, const SealedTable*> by_oid;
  std::map<QualifiedName, const SealedTable*> by_name;
  for (const SealedTable& table : present) {
    by_oid[table.oid] = by_name[table.name] = &table;
  }
  for (const SealedTable& table : sealed) {
    if (by_oid.contains(table.oid)) {
      by_name.erase(by_oid[table.oid]->name);
    }
  }
  std::vector<TableReading> readings;
  for (const SealedTable& table : sealed) {
    const SealedTable* now = by_oid[table.oid] != nullptr ? by_oid[table.oid] : by_name[table.name];
    readings.push_back(now == nullptr ? TableReading{}
                                      : match_table(table, *now, *sharding_schema.find(now->name)));
  }
  return readings;
}

std::string build_written_since_condition(const std::string& snapshot) {
  return is_written_since_expression(quote_literal(snapshot) + "::pg_snapshot");
}

std::string is_written_since_expression(const std::string& expression) {
  return fmt::format("(\n{}) IS TRUE", fmt::format(fmt::runtime(sql::written_since), expression));
}

std::map<TenantId, TenantSums> sum_by_tenant(SessionPool& shard, const Scope& scope,
                                             const std::vector<TableReading>& readings,
                                             const Config& config, const std::string& snapshot) {
  TableList tables;
  std::map<const ClassifiedTable*, std::size_t> indexes;
  for (std::size_t i = 0; i < readings.size(); ++i) {
    if (readings[i].table != nullptr) {
      tables.push_back(readings[i].table);
      indexes[readings[i].table] = i;
    }
  }
  const std::vector<ChunkBatch> batches =
      plan_checksum_chunks(shard[0], scope, tables, config.move.chunk_size);
  RateLimiter rate_limiter(config.throttle.max_rate);
  std::mutex mutex;
  std::map<TenantId, TenantSums> sums;
  for_each_item(batches.size(), shard.size(), [&](std::size_t item, std::size_t worker_index) {
    std::vector<std::string> parts;
    for (const ChecksumChunk& chunk : batches[item]) {
      const std::size_t index = indexes.at(chunk.table);
      parts.push_back(build_sums_query(scope, chunk, index, readings[index]));
    }
    rate_limiter.wait();
    Session& session = shard[worker_index];
    // READ COMMITTED takes its snapshot after the locks, so a table that was rewritten while it
    // waited does not look empty.
    const Transaction reading(session,
                              snapshot.empty() ? "BEGIN" : build_begin_snapshot_sql(snapshot));
    const Rows rows = session.run(fmt::to_string(fmt::join(parts, " UNION ALL ")));
    const std::scoped_lock lock(mutex);
    for (const Row& row : rows) {
      if (scope.has(row.view(1))) {
        const auto index = static_cast<std::size_t>(row.integer(0));
        TenantSums& tenant_sums = sums[{row.text(1)}];
        add_sums(tenant_sums[index], row.view(2));
        if (const auto partition = static_cast<std::uint32_t>(row.integer(3))) {
          add_partition_sums(tenant_sums[make_partition_key(index, partition)], row.view(2));
        }
        rate_limiter.consume(std::stoll(row.text(2)) * estimate_row_bytes(*readings[index].table));
      }
    }
  });
  return sums;
}

std::string encode_shape(const SealShape& shape) {
  return nlohmann::json(shape).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

SealShape decode_shape(const std::string& text) {
  return nlohmann::json::parse(text).get<SealShape>();
}

std::string encode_sums(const TenantSums& sums) {
  return nlohmann::json(sums).dump();
}

TenantSums decode_sums(const std::string& text) {
  return nlohmann::json::parse(text).get<TenantSums>();
}

}  // namespace pgreshard

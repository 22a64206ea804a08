#include "mover/split/parent_replication.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "copier/backfill/row_transfer.hpp"
#include "copier/references/replicated_parent_rows.hpp"
#include "copier/stream_config.hpp"
#include "core/directory/routes/routes.hpp"
#include "core/directory/routes/splits.hpp"
#include "core/ownership/chunks.hpp"
#include "core/ownership/schema_reader.hpp"
#include "core/postgres/connection/session_pool.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "core/util/sql_text.hpp"
#include "mover/shared/shared_rows.hpp"

namespace pgreshard {
namespace {

std::vector<const ClassifiedTable*> list_children_first(const ShardingSchema& sharding_schema) {
  std::vector<const ClassifiedTable*> tables = sharding_schema.with_role(TableRole::tenant);
  std::ranges::reverse(tables);
  return tables;
}

bool has_guard(Session& shard, const Tenants& parts, std::string_view condition) {
  return !shard
              .query(fmt::format("SELECT FROM pgreshard.guards WHERE tenant = ANY ($1) AND {}",
                                 condition),
                     {format_array(to_strings(parts))})
              .empty();
}

}  // namespace

Problems replicate_parent_rows(const Config& config, Directory& directory, const TenantId& base,
                               const std::string& shard) {
  const std::string owner = find_routes(directory, {base}).front().write;
  if (owner == shard) {
    return {};
  }
  const std::shared_ptr<const ShardingSchema> sharding_schema = [&] {
    Session session(config.shard(owner));
    return read_sharding_schema(session, config);
  }();
  Problems problems =
      synchronize_shared_rows(config, make_parent_row_set(sharding_schema, base),
                              config.shard(owner), {config.shard(shard)}, Synchronization::compare);
  if (std::ranges::contains(problems, "shared-rows.rejected", &Problem::code)) {
    throw PreconditionError(problems);
  }
  return problems;
}

void replicate_all_parent_rows(const Config& config, Directory& directory) {
  Problems rejected;
  for (const Split& split : load_splits(directory)) {
    for (const ShardConfig& shard : config.shards) {
      try {
        replicate_parent_rows(config, directory, split.tenant, shard.name);
      } catch (const PreconditionError& error) {
        rejected.append_range(error.problems());
      }
    }
  }
  refuse_on_errors(rejected);
}

void delete_replicated_parent_rows(const Config& config, const TenantId& base,
                                   const std::string& shard) {
  SessionPool pool(config.shard(shard), 1, {}, kWriterSetup);
  Session& replica = pool[0];
  const Scope scope(read_sharding_schema(replica, config), {base});
  const std::string set_name = make_parent_row_set(scope.share_sharding_schema(), base).name;
  const Tenants parts = expand_to_parts(scope.sharding_schema().splits, {base});
  // All tables, since a foreign key that once caused replication may have been dropped.
  for (const ClassifiedTable* table : list_children_first(scope.sharding_schema())) {
    if (is_bucketed(scope.sharding_schema(), *table, base)) {
      continue;
    }
    const KeyChunks chunks = split_into_chunks(replica, scope, *table, config.move.chunk_size);
    for (std::size_t chunk = 0; chunk < chunks.size() && chunks.estimated_rows > 0; ++chunk) {
      Transaction writing(replica, build_begin_shared_write_sql(set_name) + ";" +
                                       build_mark_shared_write_sql(set_name, false));
      if (replica.run(build_lock_replica_sql(base)).empty() ||
          has_guard(replica, parts, "has_copy")) {
        return;
      }
      writing.commit(build_delete_sql(
          *table, all_of({scope.selects(*table, "t"),
                          chunks.range(chunk, chunk + 1).condition(*table, "t")})));
    }
  }
}

}  // namespace pgreshard

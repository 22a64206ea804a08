#include "core/directory/routes/splits.hpp"

#include <fmt/format.h>

#include <array>
#include <utility>

#include "core/directory/routes/routes.hpp"
#include "core/directory/store.hpp"
#include "core/postgres/errors.hpp"
#include "core/util/errors.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

Splits parse_splits(const pqxx::result& rows) {
  Splits splits;
  for (const auto& row : rows) {
    splits.push_back(decode_split(row[0].c_str()));
  }
  return splits;
}

bool is_at_rest(Directory& directory, const Tenants& parts) {
  return directory.store()
      .query(
          "SELECT count(DISTINCT shard) <= 1 AND NOT EXISTS (SELECT FROM pgreshard.move_tenants "
          "WHERE tenant = ANY ($1) AND stage NOT IN ('done', 'aborted', 'rolled_back')) "
          "FROM pgreshard.tenant_routes WHERE tenant = ANY ($1)",
          format_array(to_strings(parts)))[0][0]
      .as<bool>();
}

// The lock keeps a new move out until the transaction ends. That move then sees the split's state.
bool lock_if_at_rest(Directory& directory, const Tenants& parts) {
  if (!is_at_rest(directory, parts)) {
    return false;
  }
  directory.store().run("LOCK pgreshard.move_tenants IN SHARE ROW EXCLUSIVE MODE");
  return is_at_rest(directory, parts);
}

bool change_split(Directory& directory, const Split& split, const std::string& statement) {
  return !directory.store()
              .query(statement + " AND tenant = $1 AND definition = $2::jsonb RETURNING 1",
                     split.tenant.text, encode_split(split))
              .empty();
}

}  // namespace

Splits load_splits(Directory& directory) {
  return parse_splits(directory.store().query(
      "SELECT definition FROM pgreshard.splits ORDER BY tenant COLLATE \"C\""));
}

Splits load_splits(Directory& directory, SplitState state) {
  constexpr std::array kNames{"splitting", "split", "merging"};
  return parse_splits(directory.store().query(
      "SELECT definition FROM pgreshard.splits WHERE state = $1 ORDER BY tenant COLLATE \"C\"",
      std::string(kNames.at(std::to_underlying(state)))));
}

std::string canonicalize_key(Directory& directory, const Split& split, const std::string& typed) {
  try {
    return typed.empty()
               ? typed
               : directory.store().query("SELECT $1::" + split.key_type, typed)[0][0].c_str();
  } catch (const SqlError& error) {
    if (!error.is(sqlstate::kDataException)) {
      throw;
    }
    throw UsageError(fmt::format("a key is a value of {}: {}", split.by(), error.what()));
  }
}

bool begin_split(Directory& directory, const Split& split) {
  record_tenants(directory, {split.tenant}, directory.installation().home, Epoch{});
  const Epoch epoch = directory.allocate_epoch();
  bool begun = false;
  directory.store().transact([&] {
    begun = lock_if_at_rest(directory, list_parts(split)) &&
            !directory.store()
                 .query(
                     "INSERT INTO pgreshard.splits (tenant, definition, state) "
                     "VALUES ($1, $2, 'splitting') ON CONFLICT DO NOTHING RETURNING 1",
                     split.tenant.text, encode_split(split))
                 .empty();
    if (begun) {
      record_tenants(directory, list_parts(split),
                     find_routes(directory, {split.tenant}).front().write, epoch);
      directory.store().query(
          "UPDATE pgreshard.tenant_routes b SET previous_epoch = base.epoch FROM "
          "pgreshard.tenant_routes base WHERE base.tenant = $1 AND b.tenant = ANY ($2) "
          "AND b.epoch = $3",
          split.tenant.text, format_array(to_strings(list_parts(split))), epoch.value);
    }
  });
  return begun;
}

bool begin_merge(Directory& directory, const Split& split) {
  bool begun = false;
  directory.store().transact([&] {
    begun = lock_if_at_rest(directory, list_parts(split)) &&
            change_split(directory, split,
                         "UPDATE pgreshard.splits SET state = 'merging' WHERE state <> 'merging'");
  });
  return begun;
}

void finish_split(Directory& directory, const Split& split) {
  change_split(directory, split,
               "UPDATE pgreshard.splits SET state = 'split' WHERE state = 'splitting'");
}

void finish_merge(Directory& directory, const Split& split) {
  directory.store().transact([&] {
    if (change_split(directory, split, "DELETE FROM pgreshard.splits WHERE state = 'merging'")) {
      directory.store().query(
          "DELETE FROM pgreshard.tenant_routes WHERE tenant = ANY ($1)",
          format_array(to_strings(subtract(list_parts(split), {split.tenant}))));
    }
  });
}

}  // namespace pgreshard

#include "cutover/routers/shard_address.hpp"

#include <fmt/format.h>
#include <libpq-fe.h>

#include "core/postgres/connection/connection_string.hpp"
#include "core/util/errors.hpp"

namespace pgreshard {
namespace {

bool has_several_hosts(PGconn* connection) {
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options(
      PQconninfo(connection), PQconninfoFree);
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    if (std::string_view(option->keyword).starts_with("host") && option->val != nullptr &&
        std::string_view(option->val).contains(',')) {
      return true;
    }
  }
  return false;
}

ShardAddress resolve_shard_address(const ShardConfig& shard) {
  ConnectionOptions target = parse_connection({shard.name, shard.pooler_target});
  target.emplace("port", "5432");
  if (target.contains("host") && target.contains("dbname")) {
    return {target["host"], target["port"], target["dbname"]};
  }
  // Only a connection knows what a service file and the defaults add. It need not succeed.
  const std::unique_ptr<PGconn, void (*)(PGconn*)> connection(
      PQconnectStart(format_connection_string(parse_connection(shard)).c_str()), PQfinish);
  if (PQdb(connection.get()) == nullptr) {
    throw UsageError(fmt::format("cannot tell the address of shard {}", shard.name));
  }
  if (target.contains("host")) {
    return {target["host"], target["port"], PQdb(connection.get())};
  }
  if (has_several_hosts(connection.get())) {
    throw PreconditionError(Problem{
        "router.several-hosts", "shard " + shard.name,
        "its URL lists several hosts, and a router could send writes to a standby",
        fmt::format("set shards.{}.pooler_target to an address that follows the primary, as in "
                    "\"host=db-primary port=5432\"",
                    shard.name)});
  }
  const std::string port = PQport(connection.get());
  return {PQhost(connection.get()), port.empty() ? target["port"] : port, PQdb(connection.get())};
}

}  // namespace

ShardAddresses resolve_shard_addresses(const Config& config) {
  ShardAddresses addresses;
  for (const ShardConfig& shard : config.shards) {
    addresses[shard.name] = resolve_shard_address(shard);
  }
  return addresses;
}

}  // namespace pgreshard

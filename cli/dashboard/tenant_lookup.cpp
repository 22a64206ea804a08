#include "cli/dashboard/tenant_lookup.hpp"

#include <algorithm>
#include <cmath>

#include "cli/dashboard/page_json.hpp"
#include "cli/move_commands.hpp"
#include "core/directory/history.hpp"
#include "core/directory/routes/routes.hpp"
#include "core/directory/routes/splits.hpp"
#include "core/postgres/errors.hpp"

namespace pgreshard {
namespace {

constexpr int kTenantHistoryOnPage = 10;

// Returns nullopt if no shard's measurement lists `tenant`.
std::optional<TenantSize> find_measured_size(const FleetLoad& load, const TenantId& tenant) {
  for (const ShardLoad& shard : load.shards) {
    const auto found = std::ranges::lower_bound(shard.tenants, tenant, {}, &TenantLoad::tenant);
    if (found != shard.tenants.end() && found->tenant == tenant) {
      return found->size;
    }
  }
  return std::nullopt;
}

// Returns nullopt unless `name` is a value of the tenant type, or has the form of a bucket name.
std::optional<TenantId> parse_tenant_name(const Config& config, Directory& directory,
                                          const FleetLoad& load, const std::string& name) {
  if (name.contains('\0')) {
    return std::nullopt;
  }
  if (find_measured_size(load, {name})) {
    return TenantId{name};
  }
  try {
    return read_tenant(config, directory, name);
  } catch (const UsageError&) {
    return std::nullopt;
  } catch (const SqlError& error) {
    // The database's encoding cannot represent `name`.
    if (error.is(sqlstate::kDataException)) {
      return std::nullopt;
    }
    throw;
  }
}

// The unfinished moves of the sorted `parts`, or else the last that ended, without other tenants.
nlohmann::json serialize_tenant_moves(const DirectoryView& view, const Tenants& parts) {
  std::vector<Move> moves;
  for (const Move& move : view.moves) {
    if (std::ranges::any_of(parts,
                            [&](const TenantId& part) { return move.find(part) != nullptr; })) {
      std::erase_if(moves.emplace_back(move).tenants, [&](const TenantState& state) {
        return !std::ranges::binary_search(parts, state.tenant);
      });
    }
  }
  const MoveReport all(moves, {});
  std::vector<Move> shown = select_current_moves(all.moves(), 0);
  const MoveReport report(shown.empty() ? select_current_moves(all.moves(), 1) : shown, view.moves);
  nlohmann::json cards = nlohmann::json::array();
  for (const Move& move : report.moves()) {
    cards.push_back(serialize_move_card(report, move, view));
  }
  return cards;
}

// `routes` are in the order of list_parts().
nlohmann::json serialize_bucket_routes(const std::vector<Route>& routes) {
  std::map<std::pair<std::string, std::string>, std::vector<std::size_t>> buckets_by_route;
  for (std::size_t i = 1; i < routes.size(); ++i) {
    buckets_by_route[{routes[i].write, routes[i].read}].push_back(i - 1);
  }
  nlohmann::json groups = nlohmann::json::array();
  for (const auto& [shards, buckets] : buckets_by_route) {
    groups.push_back({{"write", shards.first}, {"read", shards.second}, {"buckets", buckets}});
  }
  return groups;
}

nlohmann::json build_tenant_card(Directory& directory, const DirectoryView& view,
                                 const ShardsView& shards, const TenantId& tenant) {
  const Splits splits = load_splits(directory);
  const Split* split = find_split(splits, tenant);
  const bool is_split = split != nullptr && split->tenant == tenant;
  const std::vector<Route> routes =
      find_routes(directory, is_split ? list_parts(*split) : Tenants{tenant});
  const Route& route = routes.front();
  const std::optional<TenantSize> size = find_measured_size(shards.load, tenant);
  nlohmann::json card{{"result", "found"},
                      {"tenant", tenant.text},
                      {"read", route.read},
                      {"write", route.write},
                      {"moves", serialize_tenant_moves(view, expand_to_parts(splits, {tenant}))}};
  // Every value routes to home at epoch 0, so only home's rows show whether such a tenant exists.
  if (route.epoch == Epoch{} && split == nullptr && !size && card.at("moves").empty()) {
    const bool is_home_measured = !shards.load.tenant_type.empty();
    return {{"result", is_home_measured ? "not_found" : "unmeasured"},
            {"tenant", tenant.text},
            {"home", route.write},
            {"measurement", serialize_freshness(shards)}};
  }
  card["history"] =
      serialize_history_rows(read_history(directory, tenant.text, kTenantHistoryOnPage));
  if (is_split) {
    card["split"] = {{"by", split->by()}, {"routes", serialize_bucket_routes(routes)}};
  } else if (size) {
    card["size"] = {{"bytes", std::llround(size->bytes)},
                    {"bytes_error", std::llround(size->error)}};
  }
  return card;
}

nlohmann::json serialize_lookup_failure(const std::string& error) {
  return {{"result", "failed"}, {"error", error}};
}

}  // namespace

nlohmann::json look_up_tenant(const FleetWatch& watch, const std::string& name) {
  const auto view = watch.directory();
  const auto shards = watch.shards();
  // A request that waits for the directory would occupy one of the server's few threads.
  if (!view->is_current()) {
    return serialize_lookup_failure("the directory does not answer");
  }
  try {
    Directory directory(*view->config);
    const std::optional<TenantId> tenant =
        parse_tenant_name(*view->config, directory, shards->load, name);
    if (!tenant) {
      return {{"result", "invalid"}, {"tenant_type", shards->load.tenant_type}};
    }
    return build_tenant_card(directory, *view, *shards, *tenant);
  } catch (const std::runtime_error& error) {
    const Problem problem = get_problems(error).front();
    if (problem.code == "split.unknown-bucket") {
      return {{"result", "unknown_bucket"}};
    }
    return serialize_lookup_failure(error.what());
  }
}

}  // namespace pgreshard

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/move_commands.hpp"
#include "cli/output/output.hpp"
#include "core/directory/routes/routes.hpp"
#include "core/directory/routes/splits.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

class RouteCommand : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"route", "Show where a tenant's reads and writes go", "pgreshard route 42 --json"};
  }

  std::vector<Option> options() override {
    return {{"TENANT", "The tenant", &tenant_, true},
            {"KEY", "For a split tenant, a value of the column that it is split by", &keys_}};
  }

  ExitCode run(const Invocation& invocation) override {
    if (keys_.size() > 1) {
      throw UsageError("route takes one tenant, and at most one key");
    }
    const Config config = invocation.load_config();
    Directory directory(config);
    const TenantId tenant = read_tenant(config, directory, tenant_);
    const Splits splits = load_splits(directory);
    const Split* split = find_split(splits, tenant);
    if (split == nullptr || split->tenant != tenant) {
      const Route route = find_routes(directory, {tenant}).front();
      invocation.print(serialize_route(route), format_route(describe(Tenants{tenant}), route));
    } else if (keys_.empty()) {
      print_shards(invocation, *split, find_routes(directory, list_parts(*split)));
    } else {
      const int bucket =
          compute_bucket(canonicalize_key(directory, *split, keys_.front()), split->buckets);
      const Route route = find_routes(directory, {format_bucket_name(tenant, bucket)}).front();
      nlohmann::json json = serialize_route(route);
      json.update({{"tenant", tenant.text}, {"bucket", bucket}});
      invocation.print(json, format_route("bucket " + route.tenant.text, route));
    }
    return ExitCode::done;
  }

 private:
  static nlohmann::json serialize_route(const Route& route) {
    return {{"tenant", route.tenant.text},
            {"read", route.read},
            {"write", route.write},
            {"epoch", route.epoch.value}};
  }

  static std::string format_route(const std::string& subject, const Route& route) {
    return fmt::format("{}: reads on {}, writes on {} (epoch {})", subject, route.read, route.write,
                       route.epoch.value);
  }

  static void print_shards(const Invocation& invocation, const Split& split,
                           const std::vector<Route>& routes) {
    nlohmann::json json = serialize_route(routes.front());
    std::map<std::string, std::vector<std::string>> shards{{routes.front().write, {}}};
    for (std::size_t i = 1; i < routes.size(); ++i) {
      json["buckets"].push_back(serialize_route(routes[i]));
      json["buckets"].back().update({{"tenant", split.tenant.text}, {"bucket", i - 1}});
      shards[routes[i].write].push_back(std::to_string(i - 1));
    }
    json["by"] = split.by();
    std::vector<std::vector<std::string>> rows{{"SHARD", "BUCKETS"}};
    for (const auto& [shard, buckets] : shards) {
      json["shards"].push_back(shard);
      rows.push_back({shard, join_with_commas(buckets)});
    }
    invocation.print(
        json, fmt::format("{} is split by {}\n{}{}", describe(Tenants{split.tenant}), split.by(),
                          format_table(rows), format_route("its other tables", routes.front())));
  }

  std::string tenant_;
  std::vector<std::string> keys_;  // a list, since the empty text is a key too
};

const RegisterCommand<RouteCommand> kRoute;

}  // namespace
}  // namespace pgreshard

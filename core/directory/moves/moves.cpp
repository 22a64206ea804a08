#include "core/directory/moves/moves.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/directory/sql/select_moves.hpp"
#include "core/directory/store.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

Move read_move(const pqxx::result::reference& row) {
  Move move{{row[0].as<std::int64_t>()}, row[1].c_str(), row[2].c_str()};
  if (!row[3].is_null()) {
    move.reverses = MoveId{row[3].as<std::int64_t>()};
  }
  move.together = row[4].as<bool>();
  move.has_stream = row[5].as<bool>();
  move.holder = row[6].c_str();
  if (!row[7].is_null()) {
    move.progress = read_progress(nlohmann::json::parse(row[7].c_str()));
  }
  if (!row[19].is_null()) {
    move.wave = MoveId{row[19].as<std::int64_t>()};
  }
  move.share = parse_share(row[20].c_str());
  if (!row[21].is_null()) {
    move.prepared_reverse = MoveId{row[21].as<std::int64_t>()};
  }
  return move;
}

TenantState read_tenant_state(const pqxx::result::reference& row) {
  return {{row[8].c_str()},
          parse_stage(row[9].c_str()).value(),
          row[10].as<bool>(),
          parse_stage(row[11].c_str()).value(),
          row[12].as<bool>(),
          Duration(row[13].as<std::int64_t>()),
          row[14].c_str(),
          row[15].as<bool>(),
          row[16].is_null() ? std::nullopt : std::optional(row[16].as<double>()),
          row[17].c_str(),
          row[18].as<bool>()};
}

template <typename... Values>
std::vector<Move> load_moves_where(Directory& directory, std::string_view condition,
                                   const Values&... values) {
  directory.installation();
  std::vector<Move> moves;
  for (const auto& row :
       directory.store().query(fmt::format("{} WHERE {} ORDER BY m.id, t.tenant COLLATE \"C\"",
                                           sql::select_moves, condition),
                               values...)) {
    if (moves.empty() || moves.back().id.value != row[0].template as<std::int64_t>()) {
      moves.push_back(read_move(row));
    }
    moves.back().tenants.push_back(read_tenant_state(row));
  }
  return moves;
}

}  // namespace

MoveProgress read_progress(const nlohmann::json& json) {
  const MoveProgress none;
  return {json.value("activity", none.activity),
          json.value("waiting", none.waiting),
          json.value("fraction", none.fraction),
          json.value("bytes_per_second", none.bytes_per_second),
          json.value("seconds_left", none.seconds_left),
          json.value("lag_seconds", none.lag_seconds),
          json.value("retained_wal", none.retained_wal)};
}

void to_json(nlohmann::json& json, const MoveProgress& progress) {
  json = {{"activity", progress.activity},
          {"waiting", progress.waiting},
          {"bytes_per_second", progress.bytes_per_second},
          {"retained_wal", progress.retained_wal}};
  for (const auto& [name, value] :
       {std::pair("fraction", progress.fraction), std::pair("seconds_left", progress.seconds_left),
        std::pair("lag_seconds", progress.lag_seconds)}) {
    if (value >= 0) {
      json[name] = value;
    }
  }
}

const TenantState* Move::find(const TenantId& tenant) const {
  const auto found = std::lower_bound(
      tenants.begin(), tenants.end(), tenant,
      [](const TenantState& each, const TenantId& expected) { return each.tenant < expected; });
  return found != tenants.end() && found->tenant == tenant ? &*found : nullptr;
}

Tenants Move::select_tenants(const std::function<bool(const TenantState&)>& predicate) const {
  Tenants found;
  for (const TenantState& each : tenants) {
    if (predicate(each)) {
      found.push_back(each.tenant);
    }
  }
  return found;
}

Tenants Move::get_tenants_in(Stage stage) const {
  return select_tenants([&](const TenantState& each) { return each.stage == stage; });
}

Tenants Move::get_copying_tenants() const {
  return select_tenants([](const TenantState& each) { return is_copying(each.stage); });
}

Tenants Move::get_reverse_replicated_tenants() const {
  return select_tenants([](const TenantState& each) {
    return each.is_reverse_replication && is_copying(each.stage);
  });
}

Stage Move::stage() const {
  return std::min_element(
             tenants.begin(), tenants.end(),
             [](const auto& left, const auto& right) { return left.stage < right.stage; })
      ->stage;
}

Move load_move(Directory& directory, MoveId id) {
  return load_moves_where(directory, "m.id = $1", id.value).at(0);
}

std::vector<Move> load_live_moves(Directory& directory) {
  return load_moves_where(directory,
                          "m.id IN (SELECT id FROM pgreshard.moves WHERE has_stream UNION "
                          "SELECT move FROM pgreshard.move_tenants "
                          "WHERE stage NOT IN ('done', 'aborted', 'rolled_back'))");
}

std::vector<Move> load_all_moves(Directory& directory) {
  return load_moves_where(directory, "true");
}

std::vector<Move> load_moves_of_tenants(Directory& directory, const Tenants& tenants) {
  return load_moves_where(
      directory,
      "m.id IN (SELECT move FROM pgreshard.move_tenants WHERE tenant = ANY ($1::text[]))",
      format_array(to_strings(tenants)));
}

}  // namespace pgreshard

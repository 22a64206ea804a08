#include "mover/dry_run.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "copier/backfill/row_transfer.hpp"
#include "core/ownership/chunks.hpp"
#include "core/ownership/schema_reader.hpp"

namespace pgreshard {
namespace {

// By the planner's estimate, which reads no rows.
std::string estimate_size(const Config& config, const MoveSelection& selection) {
  Session source(config.shard(selection.move.source));
  const Scope scope(read_sharding_schema(source, config), selection.tenants);
  const std::vector<const ClassifiedTable*> tables =
      scope.sharding_schema().with_role(TableRole::tenant);
  double rows = 0;
  double bytes = 0;
  for (const ClassifiedTable* table : tables) {
    const Rows plan = source.run("EXPLAIN (FORMAT json) " +
                                 build_select_sql(*table, {}, scope.selects(*table, "t")));
    const double count = nlohmann::json::parse(plan.front().view(0))[0]["Plan"]["Plan Rows"];
    rows += count;
    bytes += count * estimate_average_row_bytes(*table);
  }
  return fmt::format("about {:.0f} rows ({}) in {} tables", rows,
                     format_bytes(static_cast<std::int64_t>(bytes)), tables.size());
}

Actions describe_stage(const Config& config, const MoveSelection& selection, Stage stage) {
  const std::string& from = selection.move.source;
  const std::string& to = selection.move.destination;
  const std::string tenant_list = describe(selection.tenants);
  switch (stage) {
    case Stage::backfill:
      return {
          {from, "create a publication and a logical replication slot",
           "SHARE UPDATE EXCLUSIVE on the tenant tables, which reads and writes do not wait for"},
          selection.move.reverses
              ? Action{to, fmt::format("check the seal of the old copy of {}, and repair it "
                                       "from {} by checksum",
                                       tenant_list, from)}
              : Action{
                    to,
                    fmt::format("copy {} from {}: {}", tenant_list, from,
                                estimate_size(config, selection)),
                    "ROW EXCLUSIVE; if the shard serves no tenant, also ACCESS EXCLUSIVE to drop "
                    "its secondary indexes and SHARE to build them again"}};
    case Stage::replay:
      return {{to, fmt::format("replay the changes to {}", tenant_list)}};
    case Stage::verify:
      return {{to, fmt::format("compare {} with {} by checksum", tenant_list, from)}};
    case Stage::flip:
      return {{to, fmt::format("take the reads of {}", tenant_list)}};
    case Stage::cutover:
      return {{to, "raise the sequences", "SHARE ROW EXCLUSIVE on each sequence, for a moment"},
              {from, fmt::format("cut the writes of {} over to {}", tenant_list, to),
               fmt::format("the tenant's own advisory lock, for at most {}; ACCESS SHARE on the "
                           "tenant tables",
                           format_duration(config.move.max_pause))}};
    case Stage::hold:
      return {{from, fmt::format("drop the slot, seal the old copy and keep it for {}",
                                 format_duration(config.move.hold))}};
    case Stage::cleanup:
      return {
          {from,
           fmt::format("check the route and the seal, and delete the old copy of {}", tenant_list),
           "ROW EXCLUSIVE, and locks on the deleted rows"}};
    default:
      return {};
  }
}

}  // namespace

Actions describe_stages(const Config& config, const MoveSelection& selection, Stage reached,
                        Stage goal) {
  Actions actions;
  for (int stage = static_cast<int>(reached) + 1; stage <= static_cast<int>(goal); ++stage) {
    actions.append_range(describe_stage(config, selection, static_cast<Stage>(stage)));
  }
  return actions;
}

Actions describe_run(const Config& config, Directory& directory, const MoveSelection& selection,
                     Stage goal) {
  int reached = static_cast<int>(Stage::planned);
  bool hold_passes = config.move.hold == Duration(0);
  if (!selection.is_new()) {
    const Move move = load_move(directory, selection.move.id);
    reached = static_cast<int>(Stage::done);
    for (const TenantId& tenant : selection.tenants) {
      const TenantState& state = *move.find(tenant);
      reached = std::min(reached, static_cast<int>(state.stage) - (state.complete ? 0 : 1));
      hold_passes = hold_passes || state.is_hold_expired || state.stage == Stage::cleanup;
    }
  }
  return describe_stages(config, selection, static_cast<Stage>(std::max(reached, 0)),
                         hold_passes ? goal : std::min(goal, Stage::hold));
}

Actions describe_abort(const MoveSelection& selection) {
  const std::string tenant_list = describe(selection.tenants);
  return {
      {selection.move.source, "drop the slot and the publication, unless other tenants need them"},
      selection.move.reverses ? Action{selection.move.destination,
                                       fmt::format("seal the old copy of {} again", tenant_list)}
                              : Action{selection.move.destination,
                                       fmt::format("delete the partial copy of {}", tenant_list),
                                       "ROW EXCLUSIVE, and locks on the deleted rows"}};
}

}  // namespace pgreshard

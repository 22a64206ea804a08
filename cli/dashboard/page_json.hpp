#pragma once

#include "cli/dashboard/fleet_watch.hpp"
#include "cli/output/reports/move_report.hpp"

// The parts that the dashboard's JSON responses share. web/types.d.ts declares their types.
namespace pgreshard {

// `error`, `is_stale`, and `age_seconds`, which is null before the first read.
nlohmann::json serialize_freshness(const PolledView& view);

// `move` is one of the `report`'s moves.
nlohmann::json serialize_move_card(const MoveReport& report, const Move& move,
                                   const DirectoryView& view);

// Takes the entries of read_history(), and puts the newest first.
nlohmann::json serialize_history_rows(const nlohmann::json& history);

}  // namespace pgreshard

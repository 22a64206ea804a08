#include "cli/output/reports/mirror_report.hpp"

#include <nlohmann/json.hpp>

#include "cli/output/output.hpp"
#include "cli/output/terminal.hpp"

namespace pgreshard {

nlohmann::json serialize_mirror(const std::optional<MirrorRecord>& mirror) {
  if (!mirror) {
    return nullptr;
  }
  nlohmann::json feeds = nlohmann::json::array();
  for (const FeedRecord& feed : mirror->feeds) {
    nlohmann::json entry{{"shard", feed.shard},
                         {"running", !feed.holder.empty()},
                         {"behind_seconds", nullptr},
                         {"alarm", nullptr}};
    if (feed.behind) {
      entry["behind_seconds"] = std::chrono::duration<double>(*feed.behind).count();
    }
    if (!feed.alarm.empty()) {
      entry["alarm"] = feed.alarm;
    }
    if (!feed.holder.empty()) {
      entry["holder"] = feed.holder;
      entry["progress"] = feed.progress;
    }
    feeds.push_back(std::move(entry));
  }
  return {{"address", mirror->address}, {"feeds", feeds}};
}

std::string format_mirror_table(const std::optional<MirrorRecord>& mirror) {
  if (!mirror) {
    return "";
  }
  std::vector<std::vector<std::string>> rows{{"MIRROR OF", "BEHIND", ""}};
  for (const FeedRecord& feed : mirror->feeds) {
    rows.push_back({feed.shard, feed.behind ? format_duration(*feed.behind) : "not yet copied",
                    feed.holder.empty() ? "not running" : format_progress(feed.progress)});
  }
  return '\n' + format_table(rows);
}

}  // namespace pgreshard

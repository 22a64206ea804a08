#include "core/directory/history.hpp"

#include <nlohmann/json.hpp>

#include "core/directory/sql/select_history.hpp"
#include "core/directory/store.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

constexpr int kHistoryEntriesKept = 1'000'000;

// A recovery must not wait for a stalled synchronous standby only to record that it has begun.
constexpr std::string_view kWithoutWaiting = "set_config('synchronous_commit', 'off', true)";

}  // namespace

std::int64_t record_command(Directory& directory, const std::string& who,
                            const std::vector<std::string>& arguments) {
  return directory.store()
      .query(
          "WITH added AS (INSERT INTO pgreshard.history (who, words) VALUES ($1, $2) RETURNING id),"
          " dropped AS (DELETE FROM pgreshard.history WHERE id <= (SELECT id FROM added) - $3) "
          "SELECT (SELECT id FROM added), " +
              std::string(kWithoutWaiting),
          who, format_array(arguments), kHistoryEntriesKept)[0][0]
      .as<std::int64_t>();
}

void record_exit_code(Directory& directory, std::int64_t entry, int code) {
  directory.store().query("UPDATE pgreshard.history SET exit_code = $2 WHERE id = $1 RETURNING " +
                              std::string(kWithoutWaiting),
                          entry, code);
}

nlohmann::json read_history(Directory& directory, const std::string& tenant, int limit) {
  directory.installation();
  return nlohmann::json::parse(
      directory.store().query(sql::select_history, tenant, limit)[0][0].c_str());
}

}  // namespace pgreshard

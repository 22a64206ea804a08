#include "cutover/routers/type_oids.hpp"

#include <algorithm>

#include "core/postgres/connection/session.hpp"
#include "cutover/sql/type_oids.hpp"

namespace pgreshard {

bool TypeOids::differ(const std::string& from, const std::string& to) {
  if (from == to || std::ranges::contains(config_.accept.differences, "type_oids") ||
      read_oids(to) == "") {
    return false;
  }
  return read_oids(from) != "" && (!read_oids(to) || read_oids(from) != read_oids(to));
}

const std::optional<std::string>& TypeOids::read_oids(const std::string& shard) {
  if (!oids_.contains(shard)) {
    try {
      Session session(config_.shard(shard));
      oids_.emplace(shard, session.run(std::string(sql::type_oids)).front().text(0));
    } catch (const ConnectionLost&) {
      oids_.emplace(shard, std::nullopt);
    }
  }
  return oids_.at(shard);
}

}  // namespace pgreshard

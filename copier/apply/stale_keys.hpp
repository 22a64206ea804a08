#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "core/model/ids.hpp"
#include "core/model/key_set.hpp"
#include "core/ownership/sharding_schema.hpp"
#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// SQL that stores keys on the destination, for a later sync point to fetch their rows.
std::string build_store_stale_keys_sql(MoveId move, const Table& table, const Keys& keys);

// The keys of the rows to fetch at one sync point, within the destination's transaction. Above a
// size limit they spill from memory to pgreshard.stale_keys.
class StaleKeys {
 public:
  StaleKeys(Session& destination, MoveId move, bool some_are_stored);

  [[nodiscard]] bool has(const Table& table) const;
  void add(const Table& table, const Keys& keys);
  // Each key once. `each` may add keys to other tables.
  void for_each_batch(const Table& table, const std::function<void(const Keys&)>& each);
  void clear();

 private:
  Session& destination_;
  MoveId move_;
  std::map<std::string, std::set<Key>> in_memory_;  // by quoted name, as is stored_
  std::size_t bytes_in_memory_ = 0;
  std::set<std::string> stored_;
};

}  // namespace pgreshard

#include "copier/apply/stale_keys.hpp"

#include <fmt/format.h>

#include "core/postgres/cursor.hpp"
#include "core/postgres/temp_file_limit.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

constexpr std::size_t kMaxStaleBytesInMemory = 16 * kMegabyte;
constexpr std::size_t kStaleValueOverhead = 128;

std::string format_numbered_list(std::string_view pattern, std::size_t first, std::size_t count) {
  std::vector<std::string> items;
  for (std::size_t i = first; i < first + count; ++i) {
    items.push_back(fmt::format(fmt::runtime(pattern), i));
  }
  return join_with_commas(items);
}

std::size_t count_key_bytes(const Key& key) {
  std::size_t bytes = 0;
  for (const auto& value : key) {
    bytes += kStaleValueOverhead + (value ? value->size() : 0);
  }
  return bytes;
}

}  // namespace

std::string build_store_stale_keys_sql(MoveId move, const Table& table, const Keys& keys) {
  const std::size_t width = get_identity_columns(table).size();
  return fmt::format("INSERT INTO pgreshard.stale_keys SELECT {}, {}, ARRAY[{}] FROM {};",
                     move.value, quote_literal(table.name.quoted()),
                     format_numbered_list("given_{}", 0, width),
                     build_values_relation(keys, width));
}

StaleKeys::StaleKeys(Session& destination, MoveId move, bool some_are_stored)
    : destination_(destination), move_(move) {
  if (some_are_stored) {
    for (const Row& row : destination.run(fmt::format(
             "SELECT DISTINCT table_name FROM pgreshard.stale_keys WHERE move = {}", move.value))) {
      stored_.insert(row.text(0));
    }
  }
}

bool StaleKeys::has(const Table& table) const {
  return in_memory_.contains(table.name.quoted()) || stored_.contains(table.name.quoted());
}

void StaleKeys::add(const Table& table, const Keys& keys) {
  if (keys.empty()) {
    return;
  }
  const std::string name = table.name.quoted();
  std::set<Key>& kept = in_memory_[name];
  for (const Key& key : keys) {
    bytes_in_memory_ += kept.insert(key).second ? count_key_bytes(key) : 0;
  }
  if (stored_.contains(name) || bytes_in_memory_ > kMaxStaleBytesInMemory) {
    destination_.run(build_store_stale_keys_sql(move_, table, {kept.begin(), kept.end()}));
    stored_.insert(name);
    for (const Key& key : kept) {
      bytes_in_memory_ -= count_key_bytes(key);
    }
    in_memory_.erase(name);
  }
}

void StaleKeys::for_each_batch(const Table& table, const std::function<void(const Keys&)>& each) {
  const std::string name = table.name.quoted();
  if (stored_.contains(name)) {
    const std::string keys = fmt::format(
        "key COLLATE \"C\" AS key FROM pgreshard.stale_keys WHERE move = {} AND table_name = {}",
        move_.value, quote_literal(name));
    // Sorting only saves work: a key that comes in two batches is fetched twice.
    const bool can_sort = fits_temp_file_limit(
        destination_,
        destination_.run("SELECT pg_table_size('pgreshard.stale_keys')").front().integer(0));
    pgreshard::for_each_batch(
        destination_,
        fmt::format("SELECT {} FROM (SELECT {}) keys",
                    format_numbered_list("key[{}]", 1, get_identity_columns(table).size()),
                    can_sort ? "DISTINCT " + keys + " ORDER BY 1" : keys),
        each);
  } else if (const auto kept = in_memory_.find(name); kept != in_memory_.end()) {
    each({kept->second.begin(), kept->second.end()});
  }
}

void StaleKeys::clear() {
  if (!stored_.empty()) {
    destination_.run(fmt::format("DELETE FROM pgreshard.stale_keys WHERE move = {}", move_.value));
  }
  stored_.clear();
  in_memory_.clear();
}

}  // namespace pgreshard

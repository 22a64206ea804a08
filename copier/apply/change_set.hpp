#pragma once

#include <memory_resource>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/postgres/replication/pgoutput.hpp"

namespace pgreshard {

// A run of changes to one table, reduced to what must happen to each key. Keys and rows are packed
// tuples. A row that the stream gave incompletely, with no earlier version here to complete it,
// becomes stale: it is fetched from the source at the next sync point.
class ChangeSet {
 public:
  enum class Outcome : char { absent, inserted, updated };

  struct Entry {
    std::string_view key;
    std::string_view row;  // only an updated one can have unchanged fields
    Outcome outcome = Outcome::absent;
    bool erase_first = false;  // the destination may hold an earlier row, which must be deleted
    bool stale = false;
  };

  void insert(const std::string& key, std::string_view row);
  // The row may also be new to the destination, if the update brought it into the scope.
  void update(const std::string& key, std::string_view row);
  void change_key(const std::string& old_key, const std::string& key, std::string_view row);
  void erase(const std::string& key);
  void mark_stale(const std::string& key);
  // For a table without a key, in which equal rows add up.
  void append(std::string_view row);

  // In order of first appearance, which keeps new rows in the source's order.
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  Entry& get_entry(const std::string& key);
  void index_entries();
  std::string_view store_text(std::string_view text);
  void insert_if_complete(Entry& entry, std::string_view row);

  std::pmr::monotonic_buffer_resource memory_;
  std::vector<Entry> entries_;
  // Empty for as long as there are only inserts, which cannot repeat a key.
  std::pmr::unordered_map<std::string_view, std::size_t> index_{&memory_};
  std::size_t bytes_ = 0;
};

bool has_unchanged_field(const pgoutput::Fields& fields);

}  // namespace pgreshard

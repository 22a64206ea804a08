#include "copier/apply/change_set.hpp"

#include <algorithm>

namespace pgreshard {
namespace {

using pgoutput::Field;

// Estimated overhead of an entry and its map node, including unused capacity.
constexpr std::size_t kEntryOverhead = 200;

// `row`, with each unchanged field taken from `earlier` if there is such a row.
std::string fill_unchanged_fields(std::string_view row, std::string_view earlier) {
  pgoutput::Fields fields;
  pgoutput::unpack(row, fields);
  if (earlier.empty() || !has_unchanged_field(fields)) {
    return std::string(row);
  }
  pgoutput::Fields earlier_fields;
  pgoutput::unpack(earlier, earlier_fields);
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].kind == Field::Kind::unchanged) {
      fields[i] = earlier_fields.at(i);
    }
  }
  return pgoutput::pack(fields);
}

}  // namespace

bool has_unchanged_field(const pgoutput::Fields& fields) {
  return std::ranges::any_of(
      fields, [](const Field& field) { return field.kind == Field::Kind::unchanged; });
}

void ChangeSet::insert(const std::string& key, std::string_view row) {
  if (index_.empty()) {
    entries_.push_back({store_text(key), store_text(row), Outcome::inserted});
    bytes_ += kEntryOverhead;
    return;
  }
  Entry& target = get_entry(key);
  target.outcome = Outcome::inserted;
  target.row = store_text(row);
}

void ChangeSet::update(const std::string& key, std::string_view row) {
  const std::size_t known = entries_.size();
  Entry& target = get_entry(key);
  if (entries_.size() > known) {
    target.outcome = Outcome::updated;
    target.row = store_text(row);
  } else if (target.outcome == Outcome::absent) {
    // The row was outside the scope meanwhile, so the destination's version may be stale.
    target.erase_first = true;
    insert_if_complete(target, row);
  } else {
    target.row = store_text(fill_unchanged_fields(row, target.row));
  }
}

void ChangeSet::change_key(const std::string& old_key, const std::string& key,
                           std::string_view row) {
  const std::string whole = fill_unchanged_fields(row, get_entry(old_key).row);
  erase(old_key);
  insert_if_complete(get_entry(key), whole);
}

void ChangeSet::erase(const std::string& key) {
  Entry& target = get_entry(key);
  target.erase_first = target.erase_first || target.outcome != Outcome::inserted;
  target.outcome = Outcome::absent;
  target.row = {};
}

void ChangeSet::mark_stale(const std::string& key) {
  get_entry(key).stale = true;
}

void ChangeSet::append(std::string_view row) {
  entries_.push_back({{}, store_text(row), Outcome::inserted});
  bytes_ += kEntryOverhead;
}

ChangeSet::Entry& ChangeSet::get_entry(const std::string& key) {
  if (index_.empty()) {
    index_entries();
  }
  if (const auto known = index_.find(key); known != index_.end()) {
    return entries_[known->second];
  }
  bytes_ += kEntryOverhead;
  Entry& added = entries_.emplace_back(Entry{store_text(key)});
  index_.emplace(added.key, entries_.size() - 1);
  return added;
}

void ChangeSet::index_entries() {
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    index_.emplace(entries_[i].key, i);
  }
}

std::string_view ChangeSet::store_text(std::string_view text) {
  bytes_ += text.size();
  auto* const kept = static_cast<char*>(memory_.allocate(text.size(), 1));
  return {kept, text.copy(kept, text.size())};
}

void ChangeSet::insert_if_complete(Entry& entry, std::string_view row) {
  pgoutput::Fields fields;
  pgoutput::unpack(row, fields);
  if (has_unchanged_field(fields)) {
    entry.stale = true;
  } else {
    entry.outcome = Outcome::inserted;
    entry.row = store_text(row);
  }
}

}  // namespace pgreshard

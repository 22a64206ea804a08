#include "copier/apply/key_filter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <ranges>

#include "copier/backfill/row_transfer.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "core/postgres/cursor.hpp"

namespace pgreshard {
namespace {

// A change that the filter would have dropped costs about as much as loading this many keys, or
// this much of the destination's time.
constexpr std::size_t kKeysPerLookup = 32;
constexpr std::size_t kLookupsPerMillisecond = 4;
constexpr std::size_t kMinLoadTimeoutMs = 250;
constexpr std::size_t kMaxLoadTimeoutMs = 60'000;
constexpr std::size_t kLoadThresholdGrowth = 4;

enum class TextForm { ambiguous, integer, uuid, string };

// Values of one form are equal only if their text is, unlike 1.0 and 1.00.
TextForm get_text_form(const Column& column) {
  const std::string& type = column.base_type;
  if (column.generated || !column.deterministic) {
    return TextForm::ambiguous;
  }
  if (type == "smallint" || type == "integer" || type == "bigint") {
    return TextForm::integer;
  }
  if (type == "text" || type == "character varying") {
    return TextForm::string;
  }
  return type == "uuid" ? TextForm::uuid : TextForm::ambiguous;
}

std::uint64_t hash_key(KeyFilter::SetId set, std::ranges::range auto&& texts) {
  std::size_t hash = set;
  for (const std::string_view text : texts) {
    boost::hash_combine(hash, std::hash<std::string_view>{}(text));
  }
  return hash;
}

std::uint64_t hash_fields(KeyFilter::SetId set, const pgoutput::Fields& key) {
  return hash_key(set, key | std::views::transform(&pgoutput::Field::text));
}

}  // namespace

std::optional<KeyFilter::SetId> KeyFilter::add_identity_set(const ClassifiedTable& table) {
  const auto is_ambiguous = [&](const std::string& column) {
    return get_text_form(table.column(column)) == TextForm::ambiguous;
  };
  if (table.key.empty() || std::ranges::any_of(table.key, is_ambiguous)) {
    return std::nullopt;
  }
  return add_set(table, table.key);
}

std::optional<KeyFilter::SetId> KeyFilter::add_parent_set(const ClassifiedTable& child,
                                                          const OwnerPath& path,
                                                          const ClassifiedTable& parent) {
  for (const auto& [own, joined] : std::views::zip(path.columns, path.parent_columns)) {
    const TextForm form = get_text_form(child.column(own));
    if (form == TextForm::ambiguous || form != get_text_form(parent.column(joined))) {
      return std::nullopt;
    }
  }
  return parent.role == TableRole::tenant ? std::optional(add_set(parent, path.parent_columns))
                                          : std::nullopt;
}

bool KeyFilter::may_contain(SetId set, const pgoutput::Fields& key) {
  if (!sets_[set].is_loaded) {
    needs_load_ = ++sets_[set].lookup_count >= sets_[set].load_threshold || needs_load_;
    return true;
  }
  return std::ranges::contains(key, pgoutput::Field::Kind::unchanged, &pgoutput::Field::kind) ||
         hashes_.may_contain(hash_fields(set, key));
}

void KeyFilter::insert(SetId set, const pgoutput::Fields& key) {
  if (sets_[set].is_loaded) {
    hashes_.insert(hash_fields(set, key));
    needs_load_ = needs_load_ || hashes_.size() > 2 * BloomFilter::kCapacity;
  }
}

void KeyFilter::insert(const ClassifiedTable& table, const std::vector<std::string>& columns,
                       const Keys& keys) {
  if (const std::optional<SetId> set = find_set(table, columns); set && sets_[*set].is_loaded) {
    insert_keys(*set, keys);
    needs_load_ = needs_load_ || hashes_.size() > 2 * BloomFilter::kCapacity;
  }
}

void KeyFilter::load(Session& destination, const Scope& scope) {
  if (hashes_.size() > 2 * BloomFilter::kCapacity) {
    clear();  // it may be full of keys that have been deleted
  }
  for (SetId id = 0; id < sets_.size(); ++id) {
    KeySet& set = sets_[id];
    if (!set.is_loaded && set.lookup_count >= set.load_threshold) {
      set.is_loaded = try_load(id, destination, scope);
      set.load_threshold = set.lookup_count * kLoadThresholdGrowth;
    }
  }
  needs_load_ = false;
}

void KeyFilter::clear() {
  for (KeySet& set : sets_) {
    set = {set.table, set.columns};
  }
  hashes_ = {};
  needs_load_ = false;
}

std::optional<KeyFilter::SetId> KeyFilter::find_set(const ClassifiedTable& table,
                                                    const std::vector<std::string>& columns) const {
  const auto found = std::ranges::find_if(
      sets_, [&](const KeySet& set) { return set.table == &table && set.columns == columns; });
  return found == sets_.end() ? std::nullopt : std::optional<SetId>(found - sets_.begin());
}

KeyFilter::SetId KeyFilter::add_set(const ClassifiedTable& table,
                                    const std::vector<std::string>& columns) {
  if (const std::optional<SetId> known = find_set(table, columns)) {
    return *known;
  }
  sets_.push_back({&table, columns});
  return sets_.size() - 1;
}

bool KeyFilter::try_load(SetId id, Session& destination, const Scope& scope) {
  const KeySet& set = sets_[id];
  const std::size_t max_keys =
      std::min(set.lookup_count * kKeysPerLookup,
               BloomFilter::kCapacity - std::min(hashes_.size(), BloomFilter::kCapacity));
  const std::size_t timeout_ms =
      std::clamp(set.lookup_count / kLookupsPerMillisecond, kMinLoadTimeoutMs, kMaxLoadTimeoutMs);
  const std::string query =
      build_select_sql(*set.table, set.columns, scope.selects(*set.table, "t"));
  try {
    const Transaction transaction(
        destination, fmt::format("BEGIN READ ONLY; SET LOCAL statement_timeout = {}", timeout_ms));
    if (!destination.run(fmt::format("SELECT FROM ({}) keys OFFSET {} LIMIT 1", query, max_keys))
             .empty()) {
      return false;
    }
    for_each_batch(destination, query, [&](const Keys& keys) { insert_keys(id, keys); });
    return true;
  } catch (const SqlError& error) {
    if (!error.is(sqlstate::kQueryCanceled)) {
      throw;
    }
    return false;
  }
}

void KeyFilter::insert_keys(SetId set, const Keys& keys) {
  // The stream gives NULL the empty text too.
  const auto get_text = [](const std::optional<std::string>& value) {
    return value ? std::string_view(*value) : std::string_view();
  };
  for (const Key& key : keys) {
    hashes_.insert(hash_key(set, key | std::views::transform(get_text)));
  }
}

}  // namespace pgreshard

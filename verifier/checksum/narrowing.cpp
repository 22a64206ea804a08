#include "verifier/checksum/narrowing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "core/postgres/cursor.hpp"

namespace pgreshard {
namespace {

// Another scan is not worth saving this much traffic.
constexpr std::int64_t kRowsWorthListing = 4000;
constexpr std::int64_t kMaxGroups = 65536;
constexpr int kMaxGroupBits = 48;
constexpr std::size_t kDifferencesPerBatch = 5000;

// The rows that may still differ: those whose key's hash ends in one of `groups`.
struct Suspects {
  int bits = 0;
  std::vector<std::int64_t> groups{0};
  std::int64_t rows = 0;
  std::int64_t surely_differing = 0;  // by the counts alone
};

std::string group_of(const CopyPair& pair, const ChecksumChunk& chunk, int bits) {
  return fmt::format("({} & {})", pair.build_identity_hash(*chunk.table),
                     (std::int64_t{1} << bits) - 1);
}

std::string from_suspects(const CopyPair& pair, const ChecksumChunk& chunk,
                          const Suspects& suspects, std::size_t side) {
  if (suspects.groups.size() == std::size_t{1} << suspects.bits) {
    return pair.from(chunk, side);
  }
  return fmt::format("{} AND {} = ANY ('{{{}}}'::bigint[])", pair.from(chunk, side),
                     group_of(pair, chunk, suspects.bits), fmt::join(suspects.groups, ","));
}

void add_group(Suspects& suspects, std::int64_t group, const ChecksumPair& sums) {
  suspects.groups.push_back(group);
  suspects.rows += std::max(sums[kOriginal].rows, sums[kCopy].rows);
  suspects.surely_differing += std::abs(sums[kOriginal].rows - sums[kCopy].rows);
}

// By how many bits to split each group: none if that would cost more than listing its rows.
int choose_extra_hash_bits(const Suspects& suspects) {
  if (suspects.rows <= kRowsWorthListing || suspects.surely_differing * 8 > suspects.rows) {
    return 0;
  }
  const auto groups = static_cast<std::int64_t>(suspects.groups.size());
  const auto even_split = static_cast<std::int64_t>(2 * std::sqrt(suspects.rows / groups));
  const auto parts = static_cast<std::uint64_t>(std::min(even_split, kMaxGroups / groups));
  const int bits = std::bit_width(parts) - 1;
  return bits < 3 || suspects.bits + bits > kMaxGroupBits ? 0 : bits;
}

Suspects split_groups(CopyPair& pair, const ChecksumChunk& chunk, const Suspects& suspects,
                      int bits) {
  const auto answers = pair.run_on_both([&](std::size_t side) {
    // The planner takes every hash for distinct, and would sort the rows to group them.
    return fmt::format("SET LOCAL enable_sort = off; SELECT {}, count(*), sum({}) {} GROUP BY 1",
                       group_of(pair, chunk, bits), pair.build_whole_row_hash(*chunk.table),
                       from_suspects(pair, chunk, suspects, side));
  });
  std::map<std::int64_t, ChecksumPair> groups;
  for (const std::size_t side : {kOriginal, kCopy}) {
    for (const Row& row : answers.at(side)) {
      groups[row.integer(0)].at(side) = {row.integer(1), parse_sum_modulo_2_64(row.view(2))};
    }
  }
  Suspects narrower{bits, {}};
  for (const auto& [group, sums] : groups) {
    if (sums[kOriginal] != sums[kCopy]) {
      add_group(narrower, group, sums);
    }
  }
  return narrower;
}

// One side's cursor, whose columns are the key's hash, the row's hash, and the key.
class Listing : public CursorReader {
 public:
  // Without a key, whole rows travel.
  Listing(Session& session, const Table& table)
      : CursorReader(session, "listing", table.key.empty() ? 200 : 10000) {}

  using Hashes = std::pair<std::int64_t, std::int64_t>;
  [[nodiscard]] Hashes hashes() const { return {row().integer(0), row().integer(1)}; }
  [[nodiscard]] Key key() const {
    Key values = row().values();
    values.erase(values.begin(), values.begin() + 2);
    return values;
  }
};

// Takes the first row of either listing, or of both if they have the same key.
std::optional<RowDifference> find_next_difference(Listing& original, Listing& copy) {
  const bool both = !original.ended() && !copy.ended();
  std::optional<RowDifference> difference;
  const auto left = both ? original.hashes() : Listing::Hashes();
  const auto right = both ? copy.hashes() : Listing::Hashes();
  if (both && left.first == right.first) {
    const bool same = left == right;
    if (same || original.key() == copy.key()) {
      if (!same) {
        difference = {RowDifference::Kind::changed, original.key(), right.second};
      }
      original.advance();
      copy.advance();
      return difference;
    }
  }
  const bool missing = both ? left < right : copy.ended();
  Listing& lone = missing ? original : copy;
  difference = {missing ? RowDifference::Kind::missing : RowDifference::Kind::extra, lone.key()};
  lone.advance();
  return difference;
}

void list_differences(CopyPair& pair, const ChecksumChunk& chunk, const Suspects& suspects,
                      bool one_sided, const std::function<void(const RowDifferences&)>& found) {
  const Table& table = *chunk.table;
  const std::string hashes =
      one_sided ? "0, 0"
                : pair.build_identity_hash(table) + ", " + pair.build_whole_row_hash(table);
  pair.run_on_both([&](std::size_t side) {
    const std::string key = format_column_list(get_identity_columns(table), "t");
    const std::string query = fmt::format("SELECT {}{}{} {}", hashes, key.empty() ? "" : ", ", key,
                                          from_suspects(pair, chunk, suspects, side));
    return one_sided ? "DECLARE listing NO SCROLL CURSOR FOR " + query
                     : build_sorted_cursor_sql("listing", query + " ORDER BY 1, 2");
  });
  Listing original(pair.session(kOriginal), table);
  Listing copy(pair.session(kCopy), table);
  RowDifferences batch;
  while (!original.ended() || !copy.ended()) {
    if (auto difference = find_next_difference(original, copy)) {
      batch.push_back(std::move(*difference));
    }
    if (batch.size() == kDifferencesPerBatch) {
      found(batch);
      batch.clear();
    }
  }
  if (!batch.empty()) {
    found(batch);
  }
  pair.run_on_both([](std::size_t) { return "CLOSE listing"; });
}

}  // namespace

void narrow_to_rows(CopyPair& pair, const ChecksumChunk& chunk, const ChecksumPair& sums,
                    const std::function<void(const RowDifferences&)>& found) {
  Suspects suspects{0, {}};
  add_group(suspects, 0, sums);
  for (int more = choose_extra_hash_bits(suspects); more > 0;
       more = choose_extra_hash_bits(suspects)) {
    const std::int64_t rows_before = suspects.rows;
    suspects = split_groups(pair, chunk, suspects, suspects.bits + more);
    if (suspects.rows >= rows_before) {
      break;  // every group differs
    }
  }
  list_differences(pair, chunk, suspects, sums[kOriginal].rows == 0 || sums[kCopy].rows == 0,
                   found);
}

}  // namespace pgreshard

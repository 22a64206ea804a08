#include <rapidcheck.h>
#include <rapidcheck/catch.h>

#include <algorithm>
#include <numeric>

#include "core/model/split.hpp"
#include "tests/support/harness.hpp"

namespace pgreshard::test {

TEST_CASE("a bucket is the first byte of the key's SHA-256, here and in SQL") {
  const Database database;
  // From sha256sum.
  for (const auto& [key, byte] :
       std::map<std::string, int>{{"", 0xe3}, {"7", 0x79}, {"42", 0x73}, {"é", 0x4a}}) {
    CHECK(compute_bucket(key, 256) == byte);
    CHECK(database.number("SELECT " + build_bucket_expression(literal(key), 32)) == byte % 32);
  }
  CHECK(database.number("SELECT " + build_bucket_expression("NULL", 256)) == 0xe3);
}

TEST_CASE("buckets are shared equally") {
  rc::prop("and none moves that need not", [] {
    const std::vector<std::string> all{"a", "b", "c", "d", "e"};
    const auto present = *rc::gen::container<std::vector<std::string>>(16, rc::gen::elementOf(all));
    const std::vector<std::string> shards(all.begin(), all.begin() + *rc::gen::inRange(2, 6));
    const std::vector<std::string> expected = spread_buckets(present, shards);

    std::vector<std::ptrdiff_t> shares;
    for (const std::string& shard : shards) {
      shares.push_back(std::ranges::count(expected, shard));
    }
    RC_ASSERT(std::accumulate(shares.begin(), shares.end(), std::ptrdiff_t{0}) == 16);
    RC_ASSERT(std::ranges::max(shares) - std::ranges::min(shares) <= 1);
    for (std::size_t i = 0; i < present.size(); ++i) {
      RC_ASSERT(present[i] == expected[i] ||
                std::ranges::count(expected, present[i]) < std::ranges::count(present, present[i]));
    }
    RC_ASSERT(spread_buckets(expected, shards) == expected);
  });
}

}  // namespace pgreshard::test

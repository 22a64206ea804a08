#include "copier/apply/bloom_filter.hpp"

#include <catch2/catch.hpp>
#include <random>

namespace pgreshard {

TEST_CASE("a full Bloom filter has every inserted hash, and under 1% of others") {
  BloomFilter filter;
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  CHECK_FALSE(filter.may_contain(0));
  std::mt19937_64 inserted = random;
  for (std::size_t i = 0; i < BloomFilter::kCapacity; ++i) {
    filter.insert(random());
  }
  constexpr int kSampleSize = 100'000;
  int found_count = 0;
  int false_positive_count = 0;
  for (int i = 0; i < kSampleSize; ++i) {
    found_count += filter.may_contain(inserted()) ? 1 : 0;
    false_positive_count += filter.may_contain(random()) ? 1 : 0;
  }
  CHECK(found_count == kSampleSize);
  CHECK(false_positive_count < kSampleSize / 100);
}

}  // namespace pgreshard

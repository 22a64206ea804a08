#pragma once

#include <cstdint>
#include <vector>

namespace pgreshard {

// A set of 64-bit hashes in 8 MB, with false positives and no false negatives. At kCapacity, under
// 1% of other hashes are false positives.
class BloomFilter {
 public:
  static constexpr std::size_t kCapacity = 4'000'000;

  void insert(std::uint64_t hash) {
    words_.resize(kWordCount);
    size_ += may_contain(hash) ? 0 : 1;
    words_[hash % kWordCount] |= get_mask(hash);
  }

  [[nodiscard]] bool may_contain(std::uint64_t hash) const {
    return !words_.empty() && (words_[hash % kWordCount] & get_mask(hash)) == get_mask(hash);
  }

  // The number of different hashes, except those that were false positives when inserted.
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  static constexpr std::size_t kWordCount = std::size_t{1} << 20;

  // All of a hash's bits are in one word, so a lookup reads one cache line.
  static std::uint64_t get_mask(std::uint64_t hash) {
    std::uint64_t mask = 0;
    for (const int shift : {34, 40, 46, 52, 58}) {
      mask |= std::uint64_t{1} << ((hash >> shift) & 63);
    }
    return mask;
  }

  std::vector<std::uint64_t> words_;  // empty until the first insert
  std::size_t size_ = 0;
};

}  // namespace pgreshard

#pragma once

#include <vector>

namespace pgreshard {

// Isolates the items that make a batch fail. Calls `must_split` on `items`, and then, depth first
// and in order, on both halves of each batch of several items for which it returns true.
template <typename Item, typename MustSplit>
void bisect(const std::vector<Item>& items, const MustSplit& must_split) {
  if (!items.empty() && must_split(items) && items.size() > 1) {
    const auto middle = items.begin() + std::ssize(items) / 2;
    bisect(std::vector<Item>(items.begin(), middle), must_split);
    bisect(std::vector<Item>(middle, items.end()), must_split);
  }
}

}  // namespace pgreshard

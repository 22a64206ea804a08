#pragma once

#include <functional>
#include <vector>

#include "core/model/key_set.hpp"
#include "verifier/checksum/copy_pair.hpp"

namespace pgreshard {

// How the copy differs from the original in one row.
struct RowDifference {
  enum class Kind { missing, extra, changed };
  Kind kind = Kind::changed;
  Key key;                     // the values of get_identity_columns()
  std::int64_t copy_hash = 0;  // of the copy's row, where both have the key
};
using RowDifferences = std::vector<RowDifference>;

// Finds every differing row of a chunk whose checksums differ, and passes them to `found` in
// batches of bounded size. `found` may use `pair`.
//
// Rows are grouped by the hash of their key, which needs neither an index nor an order that the
// servers agree on. Only the groups whose sums differ are split further, and at last listed.
void narrow_to_rows(CopyPair& pair, const ChecksumChunk& chunk, const ChecksumPair& sums,
                    const std::function<void(const RowDifferences&)>& found);

}  // namespace pgreshard

#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "core/model/ids.hpp"
#include "core/util/errors.hpp"
#include "verifier/checksum/differences.hpp"

namespace pgreshard {

// What a run of `verify` did and found.
struct VerifyReport {
  struct Entry {
    std::string part;  // the VerifyPart's name
    std::string text;
  };
  struct CopyDifferences {
    MoveId move;
    std::string shard;  // that holds the copy
    DifferenceReport rows;
  };

  std::vector<Entry> compared;
  std::vector<Entry> not_compared;
  Problems problems;
  std::vector<CopyDifferences> differences;  // the details of some of the problems
  // The parts, and chunks of parts, that a run which continues this one may skip.
  std::set<std::string> passed;
  std::int64_t rows = 0;
  std::int64_t repaired_rows = 0;

  // "problems" if it found any error, else "incomplete" if anything was not compared, else "clean".
  [[nodiscard]] std::string result() const;
  // Keeps at most a few dozen, and one more that counts the rest.
  void add_problems(const Problems& found);
  // Lists `part` as not compared. Unless `error` is retryable, it is a problem too.
  void add_failure(const std::string& part, const std::exception& error);
};

// A unit of a run. A run that is out of time starts no further part, and the next run skips the
// parts that were clean.
struct VerifyPart {
  std::string name;  // "copy of move 7", "fences"
  std::function<void(VerifyReport&)> run;
};
using VerifyParts = std::vector<VerifyPart>;

}  // namespace pgreshard

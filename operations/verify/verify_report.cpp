#include "operations/verify/verify_report.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace pgreshard {
namespace {

constexpr std::size_t kProblemsPerPart = 50;

}  // namespace

std::string VerifyReport::result() const {
  if (has_errors(problems)) {
    return "problems";
  }
  return not_compared.empty() ? "clean" : "incomplete";
}

void VerifyReport::add_failure(const std::string& part, const std::exception& error) {
  not_compared.push_back({part, error.what()});
  if (!is_retryable(error)) {
    Problems found = get_problems(error);
    for (Problem& problem : found) {
      problem.object = part;
    }
    add_problems(found);
  }
}

void VerifyReport::add_problems(const Problems& found) {
  Problems kept = found;
  std::stable_sort(kept.begin(), kept.end(), [](const Problem& left, const Problem& right) {
    return left.severity < right.severity;
  });
  if (kept.size() > kProblemsPerPart) {
    Problem& last = kept[kProblemsPerPart];
    last = {last.code, last.get_check(),
            fmt::format("found {} more", kept.size() - kProblemsPerPart), "", last.severity};
    kept.resize(kProblemsPerPart + 1);
  }
  problems.append_range(kept);
}

}  // namespace pgreshard

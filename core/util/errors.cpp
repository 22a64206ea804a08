#include "core/util/errors.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <system_error>

namespace pgreshard {
namespace {

bool is_error(const Problem& problem) {
  return problem.severity == Problem::Severity::error;
}

}  // namespace

bool has_errors(const Problems& problems) {
  return std::ranges::any_of(problems, is_error);
}

std::string describe(const Problem& problem) {
  return fmt::format("{}{}{} [{}]{}{}", problem.object, problem.object.empty() ? "" : ": ",
                     problem.cause, problem.code,
                     problem.remedy.empty() ? "" : "\n  remedy: ", problem.remedy);
}

std::string describe(const Problems& problems) {
  std::vector<std::string> lines;
  lines.reserve(problems.size());
  for (const Problem& problem : problems) {
    lines.push_back(describe(problem));
  }
  return fmt::to_string(fmt::join(lines, "\n"));
}

Error::Error(const std::string& message, Problems problems, bool is_retryable)
    : std::runtime_error(message), problems_(std::move(problems)), is_retryable_(is_retryable) {}

UsageError::UsageError(const std::string& message, std::string code)
    : Error(message, {{.code = std::move(code), .cause = message}}, false) {}

PreconditionError::PreconditionError(const Problems& problems)
    : Error(describe(problems), problems, false) {}

OperationError OperationError::with_message(std::string message) const {
  Problem problem = problems().front();
  problem.cause = std::move(message);
  return {problem, is_retryable()};
}

bool is_retryable(const std::exception& error) {
  const auto* known = dynamic_cast<const Error*>(&error);
  return known != nullptr && known->is_retryable();
}

Problems get_problems(const std::exception& error) {
  if (const auto* known = dynamic_cast<const Error*>(&error)) {
    return known->problems();
  }
  if (dynamic_cast<const std::system_error*>(&error) != nullptr) {
    return {{.code = "system",
             .cause = error.what(),
             .remedy = "correct the path, permission or resource limit on this host, and run the "
                       "command again"}};
  }
  return {{.code = "internal",
           .cause = error.what(),
           .remedy = "report this as a defect of pgreshard, with the command and its log"}};
}

void refuse_on_errors(const Problems& problems) {
  Problems errors;
  std::ranges::copy_if(problems, std::back_inserter(errors), is_error);
  if (!errors.empty()) {
    throw PreconditionError(errors);
  }
  for (const Problem& problem : problems) {
    if (problem.severity == Problem::Severity::warning) {
      spdlog::warn("{}", describe(problem));
    }
  }
}

}  // namespace pgreshard

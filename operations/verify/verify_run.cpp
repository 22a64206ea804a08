#include "operations/verify/verify_run.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/directory/verifications.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/interrupt.hpp"
#include "mover/lease/retries.hpp"
#include "mover/monitors/stale_owners.hpp"
#include "operations/verify/fleet_audit.hpp"
#include "operations/verify/verify_copies.hpp"
#include "operations/verify/verify_mirror.hpp"

namespace pgreshard {
namespace {

Tenants exclude_copied_tenants(const Tenants& tenants, const std::vector<SecondCopy>& copies,
                               const std::function<bool(SecondCopy::Kind)>& matches) {
  Tenants remaining = tenants;
  for (const SecondCopy& copy : copies) {
    if (matches(copy.kind)) {
      remaining = subtract(remaining, copy.tenants);
    }
  }
  return remaining;
}

void require_sealed_copies(const Tenants& tenants, const std::vector<SecondCopy>& copies) {
  const Tenants others = exclude_copied_tenants(
      tenants, copies, [](SecondCopy::Kind kind) { return kind == SecondCopy::Kind::sealed; });
  if (!others.empty()) {
    throw PreconditionError(Problem{"seal.no-old-copy", describe(others),
                                    "has no old copy in a hold without reverse replication",
                                    "see `pgreshard status`"});
  }
}

VerifyParts plan_parts(const Config& config, Directory& directory, const VerifyRequest& request) {
  const std::vector<SecondCopy> copies = find_second_copies(directory, request.tenants);
  if (request.reseal) {
    require_sealed_copies(request.tenants, copies);
  }
  VerifyParts parts;
  for (const SecondCopy& copy : copies) {
    parts.push_back({copy.part_name(), [&config, &directory, &request, copy](VerifyReport& report) {
                       verify_second_copy(config, directory, request, copy, report);
                     }});
  }
  // A tenant with no copy to compare its live rows with is audited instead.
  const Tenants uncopied = exclude_copied_tenants(
      request.tenants, copies,
      [](SecondCopy::Kind kind) { return kind != SecondCopy::Kind::sealed; });
  if (request.tenants.empty() || !uncopied.empty()) {
    const VerifyParts audits = plan_audit_parts(config, directory, uncopied, request.deadline);
    parts.append_range(audits);
  }
  if (request.tenants.empty()) {
    parts.append_range(plan_mirror_parts(config, directory, request));
  }
  return parts;
}

// Returns whether the part was compared in full and had no error.
bool run_part(const VerifyPart& part, VerifyReport& report) {
  const auto count_findings = [&] {
    return std::pair(report.not_compared.size(),
                     std::ranges::count_if(report.problems,
                                           [](const Problem& each) { return has_errors({each}); }));
  };
  const auto before = count_findings();
  spdlog::info("verifying: {}", part.name);
  try {
    retry_on_connection_loss([&] { part.run(report); });
  } catch (const PreconditionError& error) {
    report.add_problems(error.problems());
    report.not_compared.push_back({part.name, "see its problems"});
  } catch (const OperationError& error) {
    report.add_failure(part.name, error);
  }
  return count_findings() == before;
}

}  // namespace

VerifyReport run_verification(const Config& config, Directory& directory,
                              const VerifyRequest& request) {
  const std::string subject = format_array(to_strings(request.tenants));
  if (request.repair) {
    release_stale_owners(config, directory, request.tenants);
  }
  const auto must_stop = [&] { return stop_requested() || Clock::now() >= request.deadline; };
  VerifyReport report;
  if (!request.repair && !request.reseal) {
    report.passed = load_verified_parts(directory, subject);
  }
  bool has_progressed = false;
  bool is_truncated = false;
  for (const VerifyPart& part : plan_parts(config, directory, request)) {
    if (report.passed.contains(part.name)) {
      report.compared.push_back({part.name, "by an earlier run, which this one continues"});
    } else if (has_progressed && must_stop()) {
      report.not_compared.push_back({part.name, "not begun; the next run continues"});
      is_truncated = true;
    } else if (run_part(part, report)) {
      report.passed.insert(part.name);
      has_progressed = true;
    } else {
      // A part that fails every time must not starve the others.
      has_progressed = has_progressed || report.rows > 0;
      is_truncated = must_stop();
    }
  }
  if (!is_truncated) {
    report.passed.clear();
  }
  retry_on_connection_loss([&] {
    store_verified_parts(directory, subject, {report.passed.begin(), report.passed.end()});
  });
  return report;
}

Actions plan_verification(const Config& config, Directory& directory,
                          const VerifyRequest& request) {
  Actions actions;
  for (const VerifyPart& part : plan_parts(config, directory, request)) {
    actions.push_back({"the fleet", "verify: " + part.name, "ACCESS SHARE on the tables read"});
  }
  for (const SecondCopy& copy : find_second_copies(directory, request.tenants)) {
    if (request.reseal && copy.kind == SecondCopy::Kind::sealed) {
      actions.push_back(
          {copy.shard(),
           fmt::format("accept the old copy of {} as it now is", describe(copy.tenants)), ""});
    }
    if (request.repair && copy.kind != SecondCopy::Kind::partial) {
      actions.push_back({copy.shard(),
                         fmt::format("replace each row of {} that differs from the owner's",
                                     describe(copy.tenants)),
                         "ROW EXCLUSIVE on the tables, and row locks on the copy"});
    }
  }
  return actions;
}

}  // namespace pgreshard

#pragma once

#include "core/directory/directory.hpp"
#include "core/model/action.hpp"
#include "operations/verify/verify_report.hpp"

// The `verify` command.
namespace pgreshard {

struct VerifyRequest {
  Tenants tenants;  // canonical; none means every copy, and the audit of the fleet
  bool repair = false;
  bool reseal = false;
  bool show_values = false;
  Deadline deadline = kNoDeadline;  // no further part or chunk is begun after it, but one always is
};

// What cannot be compared is listed in the report, and the run goes on with the rest.
VerifyReport run_verification(const Config& config, Directory& directory,
                              const VerifyRequest& request);

Actions plan_verification(const Config& config, Directory& directory, const VerifyRequest& request);

}  // namespace pgreshard

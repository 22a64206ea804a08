#pragma once

#include "core/directory/directory.hpp"
#include "operations/verify/verify_report.hpp"

namespace pgreshard {

// Every audit of the fleet; or, given tenants, the audits of their routes and rows.
VerifyParts plan_audit_parts(const Config& config, Directory& directory, const Tenants& tenants,
                             Deadline deadline);

}  // namespace pgreshard

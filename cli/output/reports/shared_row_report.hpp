#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "operations/reference/shared_row_status.hpp"

// The lag of each copy of shared rows, as `status` and the dashboard show it.
namespace pgreshard {

nlohmann::json serialize_shared_copies(const SharedRowStatus& status);
// Empty if there is no copy.
std::string format_shared_copies_table(const SharedRowStatus& status);

}  // namespace pgreshard

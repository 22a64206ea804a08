#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "core/directory/directory.hpp"

// The audit log of commands. The directory itself adds the stages that tenants enter.
namespace pgreshard {

// Returns the entry's id. The arguments must hold no password. Drops all but the last million
// entries.
std::int64_t record_command(Directory& directory, const std::string& who,
                            const std::vector<std::string>& arguments);
void record_exit_code(Directory& directory, std::int64_t entry, int code);

// The last entries that name the tenant, or of all if it is empty; oldest first. Each has `at` and
// `who`, and either `command` and perhaps `exit_code`, or `move`, `tenants` and `stage`.
nlohmann::json read_history(Directory& directory, const std::string& tenant, int limit);

}  // namespace pgreshard

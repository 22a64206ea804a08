#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <set>
#include <string>

#include "core/directory/directory.hpp"

// Unfinished verifications, and the history of finished ones. A `subject` is any text that tells
// one verification from another.
namespace pgreshard {

// Null if there is none.
nlohmann::json load_verification_progress(Directory& directory, MoveId move,
                                          const std::string& subject);
void store_verification_progress(Directory& directory, MoveId move, const std::string& subject,
                                 const nlohmann::json& position);
void clear_verification_progress(Directory& directory, MoveId move, const std::string& subject);
void clear_verification_progress(Directory& directory, MoveId move);

std::set<std::string> load_verified_parts(Directory& directory, const std::string& subject);
// Replaces those stored before.
void store_verified_parts(Directory& directory, const std::string& subject,
                          const std::vector<std::string>& parts);

// Keeps the last thousand.
void record_verification(Directory& directory, const Tenants& tenants, const std::string& result,
                         double seconds, const nlohmann::json& report);
// Newest first: objects with finished_at, seconds, tenants, result and report.
nlohmann::json load_verification_history(Directory& directory, int limit);
// When the last verification of the whole fleet that found problems ended, in ISO 8601. Returns
// nullopt if a later one was clean; an incomplete one proves nothing.
std::optional<std::string> find_failed_fleet_verification(Directory& directory);
// In seconds since 1970; 0 if these tenants never had that result.
std::int64_t get_last_verification_time(Directory& directory, const Tenants& tenants,
                                        const std::string& result);

}  // namespace pgreshard

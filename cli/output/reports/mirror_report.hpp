#pragma once

#include <nlohmann/json_fwd.hpp>

#include "core/directory/mirror.hpp"

// The mirror's section of `status`. If `mirror` is nullopt, these return null and an empty string.
namespace pgreshard {

nlohmann::json serialize_mirror(const std::optional<MirrorRecord>& mirror);
std::string format_mirror_table(const std::optional<MirrorRecord>& mirror);

}  // namespace pgreshard

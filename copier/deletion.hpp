#pragma once

#include <functional>
#include <string_view>

#include "copier/stream_config.hpp"
#include "core/ownership/scope.hpp"

namespace pgreshard {

// Deletes the scope's rows from the stream's destination, which must not own them: in small
// batches, children first, with triggers off. Idempotent. Returns how many rows it deleted.
// `after_batch` is called from any worker thread, and may sleep.
std::int64_t delete_copy(
    const StreamConfig& stream_config, const Scope& scope, std::string_view purpose,
    const std::function<void(double fraction, std::int64_t bytes)>& after_batch);

}  // namespace pgreshard

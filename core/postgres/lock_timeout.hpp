#pragma once

#include <functional>
#include <string_view>

#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// Runs `work` in a transaction with a short lock_timeout, because the application queues behind a
// waiting lock request. Retries with back-off until `timeout`; then throws RetryableError, which
// names `purpose` ("add the fence to orders") and the oldest open transactions.
void run_with_lock_timeout(Session& session, std::string_view purpose,
                           const std::function<void()>& work,
                           Duration timeout = std::chrono::minutes(1));

}  // namespace pgreshard

#pragma once

#include <memory>

#include "planner/check_context.hpp"

namespace pgreshard {

// Whether the database has been installed as a shard.
bool is_installed_shard(Session& database);

// A session for the checks of `check` and `install` on the directory's database. Null for a move,
// if that database is a shard, which is checked anyway, and if `check` cannot connect, which the
// check "directory" reports.
std::unique_ptr<Session> connect_to_separate_directory(const CheckContext& context);

}  // namespace pgreshard

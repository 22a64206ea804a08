#include <fmt/format.h>

#include <random>

#include "planner/check_context.hpp"

namespace pgreshard {
namespace {

// Advisory locks belong to one database. Unlike a system identifier, they tell a second address of
// a server from a server that was cloned from it.
void check_same_database(const CheckContext& context, Findings& findings) {
  const std::string probe = std::to_string(std::random_device()() >> 1U);
  for (std::size_t i = 0; i < context.shards.size(); ++i) {
    const Rows held = context.shards[i].session->query(
        "SELECT pg_try_advisory_lock($1::int, $2::int), (SELECT min(n)"
        " FROM generate_series(0, $2::int - 1) n WHERE NOT pg_try_advisory_xact_lock($1::int, n))",
        {probe, std::to_string(i)});
    if (!held.front().is_null(1)) {
      const auto twin = static_cast<std::size_t>(held.front().integer(1));
      findings.error(context.shards[i].name(),
                     fmt::format("is the same database as {}", context.shards.at(twin).name()),
                     "give each shard a database of its own");
    }
  }
}

const RegisterCheck kSameDatabase("same-database", check_same_database);

}  // namespace
}  // namespace pgreshard

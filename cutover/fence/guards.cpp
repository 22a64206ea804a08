#include "cutover/fence/guards.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/util/sql_text.hpp"
#include "cutover/sql/expect_tenants.hpp"
#include "cutover/sql/tenant_lock_holders.hpp"

namespace pgreshard {
namespace {

constexpr std::array<std::string_view, 7> kGuardStateNames{"none", "open",     "armed",   "closed",
                                                           "away", "incoming", "arriving"};

std::string get_guard_state_name(GuardState state) {
  return std::string(kGuardStateNames.at(std::to_underlying(state)));
}

GuardState parse_state(std::string_view name) {
  return static_cast<GuardState>(std::ranges::find(kGuardStateNames, name) -
                                 kGuardStateNames.begin());
}

}  // namespace

void expect_tenants(Session& destination, const Tenants& tenants, const std::string& owner,
                    Epoch epoch) {
  change_guards(destination, tenants, {{GuardState::none}, GuardState::incoming, epoch, owner});
  const Rows claimed =
      destination.query(std::string(sql::expect_tenants),
                        {format_array(to_strings(tenants)), owner, std::to_string(epoch.value)});
  if (!claimed.empty()) {
    throw PreconditionError(
        Problem{"guards", describe(Tenants{{claimed.front().text(0)}}),
                fmt::format("lives on {}, but {} claims it too", owner, destination.name()),
                "run `pgreshard resume` to finish any cutover, then `pgreshard verify`"});
  }
}

void mark_copies_deleted(Session& shard, const Tenants& tenants) {
  shard.query(
      "UPDATE pgreshard.guards SET state = 'away', has_copy = false "
      "WHERE tenant = ANY ($1) AND state IN ('away', 'incoming')",
      {format_array(to_strings(tenants))});
}

std::string build_shard_identity_check(const std::string& shard, const std::string& fleet) {
  return fmt::format("SELECT pgreshard.require_shard({}, {})", quote_literal(shard),
                     quote_literal(fleet));
}

std::map<TenantId, Guard> read_guards(Session& shard, const Tenants& tenants) {
  std::map<TenantId, Guard> guards;
  for (const Row row :
       shard.query("SELECT tenant, coalesce(state, 'none'), owner, route_epoch, epoch "
                   "FROM unnest($1::text[]) tenant LEFT JOIN pgreshard.guards USING (tenant)",
                   {format_array(to_strings(tenants))})) {
    guards[{row.text(0)}] = {
        parse_state(row.view(1)), row.text(2), {row.integer(3)}, {row.integer(4)}};
  }
  return guards;
}

std::string build_flush_setting(Flush flush) {
  return flush == Flush::deferred ? "set_config('synchronous_commit', 'off', true)" : "NULL";
}

// A commit waits for the flush only if its transaction has written WAL.
void flush_commits(Session& shard) {
  shard.run("SELECT pg_logical_emit_message(true, 'pgreshard_point', '')");
}

std::size_t change_guards(Session& shard, const Tenants& tenants, const GuardChange& change) {
  if (tenants.empty()) {
    return 0;
  }
  std::vector<std::string> from(change.from.size());
  std::ranges::transform(change.from, from.begin(), get_guard_state_name);
  const std::string epoch = std::to_string(change.epoch.value);
  const Rows changed = shard.query(
      "SELECT pgreshard.set_guards($1, $2, $3, $4, $5, $6), " + build_flush_setting(change.flush),
      {format_array(to_strings(tenants)), format_array(from), get_guard_state_name(change.to),
       epoch, change.new_owner, change.new_owner ? std::optional(epoch) : std::nullopt});
  return static_cast<std::size_t>(changed.front().integer(0));
}

std::size_t open_guards(Session& destination, const Tenants& tenants, Epoch attempt, Flush flush) {
  const Rows changed = destination.prepared(
      "SELECT pgreshard.open_guards($1, $2, $3), " + build_flush_setting(flush),
      {format_array(to_strings(tenants)), std::to_string(attempt.value), destination.name()});
  return static_cast<std::size_t>(changed.front().integer(0));
}

void redirect_tenants(Session& shard, const Tenants& tenants, const std::string& owner, Epoch epoch,
                      Flush flush) {
  using enum GuardState;
  change_guards(shard, tenants, {{none, open, armed, closed, arriving}, away, epoch, owner, flush});
}

std::optional<std::string> describe_lock_holders(Session& shard, const Tenants& tenants) {
  return shard.query(std::string(sql::tenant_lock_holders), {format_array(to_strings(tenants))})
      .front()
      .optional(0);
}

void rebuild_fence(Session& shard) {
  shard.run("SELECT pgreshard.rebuild_fence(true)");
}

void refresh_fence(Session& shard) {
  shard.run("SELECT pgreshard.rebuild_fence()");
}

}  // namespace pgreshard

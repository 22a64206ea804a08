#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/model/ids.hpp"
#include "core/postgres/connection/session.hpp"

// A shard's guard for a tenant says whether the shard accepts the tenant's writes. Each function
// here is one statement, so a process that freezes never holds a guard locked.
namespace pgreshard {

// Before a move writes any of their rows to the destination: gives the tenants guards there that
// refuse the application, and that pgreshard.begin_write() accepts. Idempotent. `owner` and `epoch`
// are the tenants' present route, to which the guards redirect.
void expect_tenants(Session& destination, const Tenants& tenants, const std::string& owner,
                    Epoch epoch);

// Records that the shard holds no rows of `tenants`, after an abort or a cleanup. It continues to
// redirect them.
void mark_copies_deleted(Session& shard, const Tenants& tenants);

// SQL that fails unless the session's database is this shard of this fleet.
std::string build_shard_identity_check(const std::string& shard, const std::string& fleet);

enum class GuardState {
  none,      // no row: as `open` on home, and as `away` elsewhere
  open,      // the shard owns the tenant
  armed,     // the same, but writers take the lock that a cutover drains
  closed,    // a cutover from here is under way
  away,      // writes are redirected
  incoming,  // the same, while a copy is being made
  arriving,  // a cutover to here is under way
};

struct Guard {
  GuardState state = GuardState::none;
  std::string owner;  // with route_epoch: the last route that this shard received
  Epoch route_epoch;
  Epoch epoch;  // of the last change of state

  [[nodiscard]] bool claims_tenant() const {
    return state == GuardState::open || state == GuardState::armed || state == GuardState::closed;
  }
};

// Has an entry for each of the tenants.
std::map<TenantId, Guard> read_guards(Session& shard, const Tenants& tenants);

// A commit becomes visible only after its flush. In a pause the flush is deferred, and the caller
// must call flush_commits() on the same session.
enum class Flush { immediate, deferred };

// A select-list item that applies `flush` to its transaction.
std::string build_flush_setting(Flush flush);

// Returns once all of the shard's commits are durable, also on its synchronous standbys.
void flush_commits(Session& shard);

struct GuardChange {
  std::vector<GuardState> from;
  GuardState to = GuardState::none;
  Epoch epoch;
  std::optional<std::string> new_owner;  // if given, the route changes too, to this at `epoch`
  Flush flush = Flush::immediate;
};

// Skips guards that are in another state or at a higher (epoch, step). Returns how many changed.
std::size_t change_guards(Session& shard, const Tenants& tenants, const GuardChange& change);

// Opens the `arriving` guards of an attempt whose route is committed. Returns how many changed.
std::size_t open_guards(Session& destination, const Tenants& tenants, Epoch attempt,
                        Flush flush = Flush::immediate);

// Makes the shard redirect the writes of `tenants` to `owner`, unless it has a route newer than
// `epoch`.
void redirect_tenants(Session& shard, const Tenants& tenants, const std::string& owner, Epoch epoch,
                      Flush flush = Flush::immediate);

// Describes the oldest transactions that have pinned one of `tenants`, or have written one that is
// armed; nullopt if there are none.
std::optional<std::string> describe_lock_holders(Session& shard, const Tenants& tenants);

// Lets the writers of tenants that have become open pass the fence without a query. That replaces a
// function, which every session compiles again, so do it once for many tenants and outside a pause.
void refresh_fence(Session& shard);

// Writes all of the fence's generated functions, whether or not a guard has changed.
void rebuild_fence(Session& shard);

}  // namespace pgreshard

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/directory/moves/moves.hpp"

// What the directory knows of the reporting mirror.
namespace pgreshard {

// One shard's stream to the mirror. It uses the lease and the slot of `move`, which has no tenants.
struct FeedRecord {
  MoveId move;
  std::string shard;
  bool is_ending = false;
  std::optional<Duration> behind;  // nothing during the first copy
  std::string alarm;
  std::string holder;  // the process that is running it; empty if none is
  MoveProgress progress;
};

struct MirrorRecord {
  std::string id;
  std::string address;  // a connection string with no password
  std::vector<FeedRecord> feeds;

  [[nodiscard]] const FeedRecord* find(const std::string& shard) const;
};

std::optional<MirrorRecord> find_mirror(Directory& directory);
// Records the mirror or its new address, and a feed for each of `shards` that has none. False, and
// nothing changes, if the fleet has a mirror with another id.
bool record_mirror(Directory& directory, const MirrorRecord& mirror,
                   const std::vector<std::string>& shards);
// The shards that serve a tenant and have no feed.
std::vector<std::string> find_unmirrored_shards(Directory& directory);

// Whether the fencing token holds the lease of a feed that is not being stopped.
bool may_feed(Directory& directory, FencingToken token);
// The feed has reached a sync point that was taken `age` ago. Clears its alarm.
void record_caught_up(Directory& directory, FencingToken token, Duration age);
void set_feed_alarm(Directory& directory, MoveId feed, const std::string& alarm);

// Also takes the lease from whoever holds it.
void begin_ending_feed(Directory& directory, MoveId feed);
// The mirror is forgotten with its last feed.
void forget_feed(Directory& directory, MoveId feed);

// How a tenant came by its route.
struct Succession {
  Epoch epoch;
  // The previous route's epoch, if a cutover transferred every row unchanged.
  std::optional<Epoch> previous;
};
std::map<TenantId, Succession> find_successions(Directory& directory, const Tenants& tenants);

}  // namespace pgreshard

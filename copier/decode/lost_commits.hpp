#pragma once

#include <optional>
#include <string>

#include "copier/stream_config.hpp"

// A source loses commits if it fails over to a lagging standby or is restored. If the destination
// has applied those commits, it holds the only copy of them, and a repair would delete them.
namespace pgreshard {

// SQL that stores the source's timeline on the destination. Run it after build_store_stream_sql().
std::string build_store_timeline_sql(Session& source, MoveId move);

// Returns a problem if the source's timeline forked before the stream's stored position.
std::optional<Problem> find_lost_commits(const StreamConfig& stream_config, Session& source,
                                         Session& destination);

// Records the operator's decision that the source is correct. The copy is then repaired from it.
void accept_lost_commits(const StreamConfig& stream_config);

}  // namespace pgreshard

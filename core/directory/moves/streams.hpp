#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/directory/directory.hpp"

// The streams that may exist, and the moves that need them. A stream is a slot and its
// publications.
namespace pgreshard {

// How much of its wave's stream a move uses.
enum class Share { nothing, publications, slot };
Share parse_share(std::string_view name);

// The name of the slot and of the publication, both on the source. For a wave, pass its id as
// `move`.
std::string format_stream_name(const Installation& installation, MoveId move);
// A regular expression for all such names.
std::string get_stream_name_pattern(const Installation& installation);

// These throw RetryableError unless `token` still holds the move's lease.
void record_stream(Directory& directory, FencingToken token, bool may_exist);
void record_share(Directory& directory, FencingToken token, Share share);
// Allocates Move::prepared_reverse, or clears it.
void record_prepared_reverse(Directory& directory, FencingToken token, bool may_exist);

// Stores the move Move::prepared_reverse for `tenants`, as verified reverse replication, and
// completes their hold stage. Does nothing if one of them has a later move, or unless `is_allowed`,
// which runs under a lock that all callers take.
void store_prepared_reverse(Directory& directory, FencingToken token, const Tenants& tenants,
                            const std::function<bool()>& is_allowed);

// Makes the moves a new wave, and records its stream for each. Returns false, and changes nothing,
// if one of them has started before or lost its lease.
bool form_wave(Directory& directory, const std::vector<FencingToken>& tokens);

// The moves that need the changes in the shared slot of `wave`.
std::vector<MoveId> find_slot_readers(Directory& directory, MoveId wave);

// Of the wave's moves that have begun, except for `except`.
Share find_max_share(Directory& directory, MoveId wave, MoveId except = {});

enum class StreamUser { move, mirror };
// The names of all that may exist on this shard.
std::map<std::string, StreamUser> load_recorded_streams(Directory& directory,
                                                        const std::string& shard);

}  // namespace pgreshard

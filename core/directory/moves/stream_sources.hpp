#pragma once

#include <set>
#include <string>

#include "core/directory/directory.hpp"

namespace pgreshard {

// The shards on which a move or the mirror may have a slot and publications.
std::set<std::string> find_stream_sources(Directory& directory);

}  // namespace pgreshard

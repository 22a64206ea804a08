#pragma once

#include "cli/dashboard/web_server.hpp"

namespace pgreshard {

// The files of cli/dashboard/web/, which the build embeds in the binary.
WebPages create_static_pages();

}  // namespace pgreshard

#pragma once

#include <string_view>

namespace pgreshard {

// A named place at which a test can stop the real process. PGRESHARD_FAILPOINT holds a list of
// NAME:ACTION[:N], separated by commas; the action happens on the Nth arrival. It is `freeze`,
// `kill`, or `kill-host`, which first kills the watchdog process, as a failure of the host does.
void hit_failpoint(std::string_view name);

// The process that `kill-host` kills too; 0 for none.
void set_failpoint_child(int process_id);

}  // namespace pgreshard

#pragma once

#include <string>
#include <string_view>

#include "core/directory/moves/moves.hpp"

// Standard error: log lines, and on a terminal a progress bar that stays below them.
namespace pgreshard {

// Ignores a write error: a closed terminal or pipe must not fail the operation that logs.
void write_to_stderr(std::string_view text);

// As JSON, each line is an object with `time`, `level` and `message`, and there is no bar.
void start_logging(bool as_json);

// Redraws the bar; where there is no terminal, logs a line now and then. Any thread may call it.
void show_progress(const MoveProgress& progress);
void clear_progress();

// "copying orders: 43%, 120 MB/s, 12.0 s left"
std::string format_progress(const MoveProgress& progress);

}  // namespace pgreshard

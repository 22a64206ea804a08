#pragma once

namespace pgreshard {

// SIGINT, SIGTERM and SIGHUP request a clean stop. A second SIGINT or SIGTERM ends the process at
// once. A second SIGHUP does nothing, since the shell and the kernel each send one when a terminal
// closes. SIGHUP stays ignored under `nohup`.
void install_stop_handlers();

// Treats SIGPIPE like SIGHUP, for a command that must not die at a write to its log.
void install_broken_pipe_handler();

}  // namespace pgreshard

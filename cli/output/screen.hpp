#pragma once

#include <cstdio>
#include <string>

// Terminal formatting. If the stream is not a terminal, text passes through unchanged.
namespace pgreshard {

// Escapes control characters, which a tenant's name may hold. Unless NO_COLOR is set or the
// terminal is dumb, colours the headings of tables and the labels of problems.
std::string style_for_stream(std::FILE* stream, const std::string& text);

// Whether the cursor can be moved on it.
bool supports_cursor_movement(std::FILE* stream);

// Escape sequences that replace the window's contents with the styled `text`, truncated to fit.
std::string format_full_screen(const std::string& text);

// The first line of `text`, styled and cut to the window's width.
std::string format_single_line(std::FILE* stream, const std::string& text);

std::string escape_control_characters(const std::string& text);

}  // namespace pgreshard

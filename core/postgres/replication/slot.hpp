#pragma once

#include <optional>
#include <string>

#include "core/model/ids.hpp"
#include "core/postgres/connection/session.hpp"

namespace pgreshard {

struct SlotState {
  bool usable = false;  // false once the server has removed WAL that it needs
  bool active = false;
  Lsn restart;    // decoding starts here
  Lsn confirmed;  // transactions that commit before this are not sent again
  std::int64_t retained_bytes = 0;
};

// Our slots are read through two publications: one of this name, and one for the roots.
std::string format_roots_publication_name(const std::string& publication);

// Both names, as the SQL literal for the option publication_names.
std::string format_publication_names(const std::string& publication);

std::optional<SlotState> find_slot(Session& session, const std::string& name);

// Terminates the backend that uses the slot, and returns when the slot is inactive.
void terminate_slot_reader(Session& session, const std::string& name);

// Copies the slot `original` at its current position. Creates no copy if `original` is missing or
// invalidated.
void copy_slot(Session& session, const std::string& original, const std::string& copy);

// Does nothing if there is no such slot.
void drop_slot(Session& session, const std::string& name);

}  // namespace pgreshard

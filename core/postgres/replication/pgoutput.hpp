#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/model/ids.hpp"
#include "core/model/table.hpp"

// Version 1 of the logical replication protocol, with values as text. Views point into the message.
namespace pgreshard::pgoutput {

struct Field {
  enum class Kind : char { null = 'n', unchanged = 'u', text = 't' };
  Kind kind = Kind::null;
  std::string_view text;
};
using Fields = std::vector<Field>;

// A tuple stays in its wire form until somebody needs its fields, since that is its most compact.
void unpack(std::string_view tuple, Fields& fields);
std::string pack(const Fields& fields);

struct Begin {
  Lsn commit;
  std::uint32_t transaction = 0;
};

struct Commit {
  Lsn commit;
  Lsn end;
};

struct Relation {
  std::uint32_t oid = 0;
  QualifiedName name;
  std::vector<std::string> columns;
};

// An insert has no old tuple and a delete no new one. An update has an old one only if the replica
// identity changed or is FULL; outside the identity its fields are NULL.
struct Change {
  std::uint32_t relation = 0;
  bool inserts = false;
  std::string_view old_tuple;
  std::string_view new_tuple;
};

struct Truncate {};

struct LogicalMessage {
  bool transactional = false;
  std::string_view prefix;
  std::string_view content;
};

// An origin or a type, which values as text have no use for.
struct Metadata {};

using Message = std::variant<Begin, Commit, Relation, Change, Truncate, LogicalMessage, Metadata>;

// Throws on a message that is cut short or of an unknown kind.
Message parse(std::string_view message);

inline bool is_begin(std::string_view message) {
  return message.starts_with('B');
}

// Of a relation or a type.
inline bool is_description(std::string_view message) {
  return message.starts_with('R') || message.starts_with('Y');
}

inline bool is_commit(std::string_view message) {
  return message.starts_with('C');
}

}  // namespace pgreshard::pgoutput

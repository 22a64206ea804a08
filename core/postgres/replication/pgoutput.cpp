#include "core/postgres/replication/pgoutput.hpp"

#include <fmt/format.h>

#include "core/postgres/replication/wire.hpp"

namespace pgreshard::pgoutput {
namespace {

[[noreturn]] void reject_kind(std::string_view what, char kind) {
  throw std::runtime_error(fmt::format("the change stream holds {} of the unknown kind 0x{:02x}",
                                       what, static_cast<unsigned char>(kind)));
}

Field read_field(WireReader& reader) {
  const char kind = reader.tag();
  if (kind != 't' && kind != 'n' && kind != 'u') {
    reject_kind("a value", kind);
  }
  return {static_cast<Field::Kind>(kind),
          kind == 't' ? reader.bytes(reader.integer<std::uint32_t>()) : std::string_view()};
}

std::string_view read_tuple(WireReader& reader) {
  const std::string_view start = reader.get_remaining();
  for (auto left = reader.integer<std::uint16_t>(); left > 0; --left) {
    read_field(reader);
  }
  return start.substr(0, start.size() - reader.get_remaining().size());
}

Change read_change(WireReader& reader, char action) {
  Change change{reader.integer<std::uint32_t>(), action == 'I'};
  char part = reader.tag();
  if (action != 'I' && (part == 'K' || part == 'O')) {
    change.old_tuple = read_tuple(reader);
    if (action == 'D') {
      return change;
    }
    part = reader.tag();
  }
  if (action == 'D' || part != 'N') {
    reject_kind("a tuple", part);
  }
  change.new_tuple = read_tuple(reader);
  return change;
}

Relation read_relation(WireReader& reader) {
  Relation relation{reader.integer<std::uint32_t>()};
  relation.name.schema = reader.read_terminated_text();
  relation.name.name = reader.read_terminated_text();
  reader.tag();  // replica identity
  for (auto left = reader.integer<std::uint16_t>(); left > 0; --left) {
    reader.tag();  // flags
    relation.columns.emplace_back(reader.read_terminated_text());
    reader.integer<std::uint64_t>();  // type and modifier
  }
  return relation;
}

Lsn read_lsn(WireReader& reader) {
  return {reader.integer<std::uint64_t>()};
}

}  // namespace

void unpack(std::string_view tuple, Fields& fields) {
  WireReader reader(tuple);
  fields.resize(reader.integer<std::uint16_t>());
  for (Field& field : fields) {
    field = read_field(reader);
  }
}

std::string pack(const Fields& fields) {
  std::string tuple;
  append_integer(tuple, static_cast<std::uint16_t>(fields.size()));
  for (const Field& field : fields) {
    tuple += static_cast<char>(field.kind);
    if (field.kind == Field::Kind::text) {
      append_integer(tuple, static_cast<std::uint32_t>(field.text.size()));
      tuple += field.text;
    }
  }
  return tuple;
}

Message parse(std::string_view message) {
  WireReader reader(message);
  const char kind = reader.tag();
  switch (kind) {
    case 'B': {
      const Lsn commit = read_lsn(reader);
      reader.integer<std::uint64_t>();  // time
      return Begin{commit, reader.integer<std::uint32_t>()};
    }
    case 'C':
      reader.tag();  // flags
      return Commit{read_lsn(reader), read_lsn(reader)};
    case 'R':
      return read_relation(reader);
    case 'I':
    case 'U':
    case 'D':
      return read_change(reader, kind);
    case 'T':
      return Truncate{};
    case 'M': {
      const bool transactional = reader.tag() != 0;
      read_lsn(reader);
      return LogicalMessage{transactional, reader.read_terminated_text(),
                            reader.bytes(reader.integer<std::uint32_t>())};
    }
    case 'O':
    case 'Y':
      return Metadata{};
    default:
      reject_kind("a message", kind);
  }
}

}  // namespace pgreshard::pgoutput

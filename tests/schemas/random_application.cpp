#include "tests/schemas/random_application.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace pgreshard::test {
namespace {

// A type, and SQL that makes one of its values from a number.
struct ValueMaker {
  const char* type;
  const char* value;
};

constexpr std::array id_types{ValueMaker{"bigint", "{0}"}, ValueMaker{"uuid", "md5('{0}')::uuid"},
                              ValueMaker{"text", "md5('{0}')"}};

constexpr std::array payload_types{
    ValueMaker{"numeric", "{0} / 7.0"}, ValueMaker{"float8", "sqrt({0}::float8)"},
    ValueMaker{"timestamptz", "to_timestamp({0} * 1000.5)"},
    ValueMaker{"interval", "{0} * interval '25 hours'"},
    ValueMaker{"json", "json_build_object('n', {0})"},
    ValueMaker{"jsonb", "jsonb_build_array({0}, null, 'é')"}, ValueMaker{"bytea", "sha256('{0}')"},
    ValueMaker{"text[]", "ARRAY['{0}', NULL, 'NULL', '']"},
    ValueMaker{"mood", "(enum_range(NULL::mood))[{0} % 2 + 1]"},
    ValueMaker{"mood[]", "array_fill('glad'::mood, ARRAY[{0} % 3])"},
    ValueMaker{"pair", "ROW({0}, 'a,b')::pair"},
    // Too large and too random to stay in the row.
    ValueMaker{"text",
               "(SELECT string_agg(md5(n::text), '') FROM generate_series({0}, {0} + 99) n)"}};

}  // namespace

RandomApplication::RandomApplication(unsigned seed)
    : random_(seed), tenant_type_(below(id_types.size())) {
  std::vector<std::size_t> keyed;
  for (std::size_t table = 0, count = 5 + below(4); table < count; ++table) {
    Shape shape{.id_type = below(id_types.size())};
    if (table > 0 && below(4) > 0) {
      shape.parents.push_back(keyed[below(keyed.size())]);
      for (const std::size_t other : keyed) {
        if (shape.parents.size() == 1 && other != shape.parents[0] && below(2) == 0 &&
            tables_[other].id_type == tables_[shape.parents[0]].id_type) {
          shape.parents.push_back(other);
        }
      }
    }
    shape.payload.resize(1 + below(4));
    for (std::size_t& type : shape.payload) type = below(payload_types.size());
    shape.payload.front() = below(2) == 0 ? payload_types.size() - 1 : shape.payload.front();
    shape.keyless = table > 0 && below(6) == 0;
    shape.partitioned = !shape.keyless && below(4) == 0;
    if (!shape.keyless) keyed.push_back(table);
    tables_.push_back(shape);
  }
}

std::string RandomApplication::name(std::size_t table) {
  return fmt::format("t{}", table);
}

std::string RandomApplication::tenant(int number) const {
  const std::array<std::string, 3> forms{"", "00000000-0000-0000-0000-00000000000", "firm's no. "};
  return forms.at(tenant_type_) + std::to_string(number);
}

std::string RandomApplication::definition(std::size_t table) const {
  const Shape& shape = tables_[table];
  const std::size_t up_type =
      shape.parents.empty() ? tenant_type_ : tables_[shape.parents[0]].id_type;
  std::string sql = fmt::format("CREATE TABLE {} (id {} {}, kind int, up {} NOT NULL", name(table),
                                id_types.at(shape.id_type).type, shape.keyless ? "" : "PRIMARY KEY",
                                id_types.at(up_type).type);
  if (shape.parents.size() == 1) {
    sql +=
        fmt::format(" REFERENCES {} ON DELETE CASCADE ON UPDATE CASCADE", name(shape.parents[0]));
  }
  // A cascade would orphan the polymorphic children of a row, so only a table with none has one.
  const bool may_own_polymorphic_rows =
      std::ranges::any_of(tables_, [](const Shape& other) { return other.parents.size() > 1; }) &&
      table + 1 < tables();
  sql += fmt::format(", author int REFERENCES users ON UPDATE CASCADE ON DELETE {}, code text {}",
                     table % 2 == 0 || may_own_polymorphic_rows ? "SET NULL" : "CASCADE",
                     shape.keyless || shape.partitioned ? "" : "UNIQUE");
  for (std::size_t i = 0; i < shape.payload.size(); ++i) {
    sql += fmt::format(", c{} {}", i, payload_types.at(shape.payload[i]).type);
  }
  sql += shape.partitioned ? ") PARTITION BY HASH (id);\n" : ");\n";
  for (int part = 0; shape.partitioned && part < 2; ++part) {
    sql += fmt::format(
        "CREATE TABLE {0}_{1} PARTITION OF {0} FOR VALUES WITH (MODULUS 2, REMAINDER {1});\n",
        name(table), part);
  }
  if (shape.keyless) sql += fmt::format("ALTER TABLE {} REPLICA IDENTITY FULL;\n", name(table));
  return sql + fmt::format("CREATE INDEX ON {} (up);\n", name(table));
}

std::string RandomApplication::schema() const {
  std::string sql =
      "CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TYPE pair AS (n int, s text);\n"
      "CREATE TABLE users (id int PRIMARY KEY, name text UNIQUE);\n"
      "INSERT INTO users SELECT n, n FROM generate_series(0, 59) n;\n";
  for (std::size_t table = 0; table < tables(); ++table) sql += definition(table);
  return sql;
}

std::string RandomApplication::config() const {
  std::string text =
      "accept: {unique_per_shard: all}\nmove: {chunk_size: 8kB}\ntenant: {column: up}\ntables:\n"
      "  users: reference\n";
  for (std::size_t table = 0; table < tables(); ++table) {
    const auto& parents = tables_[table].parents;
    std::vector<std::string> paths;
    paths.reserve(parents.size());
    for (const std::size_t parent : parents) {
      paths.push_back(parents.size() == 1
                          ? name(parent)
                          : fmt::format("{{table: {}, join: {{up: id}}, where: kind = {}}}",
                                        name(parent), parent));
    }
    if (!paths.empty())
      text += fmt::format("  {}: {{via: [{}]}}\n", name(table), fmt::join(paths, ", "));
  }
  return text;
}

std::string RandomApplication::owner(std::size_t table) const {
  if (tables_[table].parents.empty()) return name(table) + ".up";
  std::string sql = "CASE " + name(table) + ".kind";
  for (const std::size_t parent : tables_[table].parents) {
    sql += fmt::format(" WHEN {0} THEN (SELECT {1} FROM {2} WHERE {2}.id = {3}.up)", parent,
                       owner(parent), name(parent), name(table));
  }
  return sql + " END";
}

std::string RandomApplication::owned_by(std::size_t table, int tenant_number) const {
  return owner(table) + " = " + literal(tenant(tenant_number));
}

std::string RandomApplication::allocate_id(std::size_t table) {
  // Scattered, so that new rows land in ranges that are already copied too.
  const int id = ++ids_ * 7919 % 1'000'003;
  return fmt::format(fmt::runtime(id_types.at(tables_[table].id_type).value), id);
}

std::string RandomApplication::pick_id(Client& twin, std::size_t table, int tenant_number) {
  const auto ids = twin.column(fmt::format("SELECT id FROM {} WHERE {} ORDER BY id", name(table),
                                           owned_by(table, tenant_number)));
  return ids.empty() ? "" : literal(ids[below(ids.size())]);
}

std::string RandomApplication::link(Client& twin, std::size_t table, int tenant_number) {
  const auto& parents = tables_[table].parents;
  if (parents.empty()) return "0, " + literal(tenant(tenant_number));
  const std::size_t parent = parents[below(parents.size())];
  const std::string id = pick_id(twin, parent, tenant_number);
  return id.empty() ? "" : fmt::format("{}, {}", parent, id);
}

std::string RandomApplication::generate_payload(std::size_t type) {
  return below(8) == 0 ? "NULL"
                       : fmt::format(fmt::runtime(payload_types.at(type).value), below(9999));
}

std::string RandomApplication::pick_user(Client& twin) {
  const auto ids = twin.column("SELECT id FROM users ORDER BY id");
  return ids.at(below(ids.size()));
}

// As many users are inserted as deleted.
std::string RandomApplication::generate_user_write(Client& twin) {
  const std::array<std::string_view, 3> statements{
      "UPDATE users SET name = {1} WHERE id = {0}", "UPDATE users SET id = {1} WHERE id = {0}",
      "WITH deleted AS (DELETE FROM users WHERE id = {0} RETURNING name) INSERT INTO users SELECT "
      "{1}, name FROM deleted"};
  const std::string user = pick_user(twin);
  return fmt::format(fmt::runtime(statements.at(below(statements.size()))), user, ++ids_);
}

std::string RandomApplication::insert(Client& twin, std::size_t table, int tenant_number) {
  const std::string parent = link(twin, table, tenant_number);
  if (parent.empty()) return "";
  std::string row = allocate_id(table);
  row += fmt::format(", {}, {}, '{}'", parent, pick_user(twin), ids_);
  for (const std::size_t type : tables_[table].payload) row += ", " + generate_payload(type);
  const bool twice = tables_[table].keyless && below(3) == 0;
  return fmt::format("INSERT INTO {} VALUES ({}){};", name(table), row,
                     twice ? ", (" + row + ")" : "");
}

std::string RandomApplication::swap_codes(Client& twin, std::size_t table, const std::string& left,
                                          const std::string& right) {
  const auto code = [&](const std::string& id) {
    return literal(twin.value(fmt::format("SELECT code FROM {} WHERE id = {}", name(table), id)));
  };
  const auto set = [&](const std::string& id, const std::string& value) {
    return fmt::format("UPDATE {} SET code = {} WHERE id = {};", name(table), value, id);
  };
  return set(left, "NULL") + set(right, code(left)) + set(left, code(right));
}

std::string RandomApplication::generate_write(Client& twin, int tenant_number, bool on_one_shard) {
  const std::size_t table = below(tables());
  const std::size_t dice = below(20);
  const std::string id = dice < 8 ? "" : pick_id(twin, table, tenant_number);
  if (id.empty()) return insert(twin, table, tenant_number);
  if (dice == 8) return fmt::format("DELETE FROM {} WHERE id = {};", name(table), id);

  if (dice == 19 && !tables_[table].keyless) {
    return swap_codes(twin, table, id, pick_id(twin, table, tenant_number));
  }

  std::string change;
  if (dice < 11) {
    change = "id = " + allocate_id(table);
  } else if (dice < 14) {
    const int heir = on_one_shard ? 1 + static_cast<int>(below(tenants)) : tenant_number;
    const std::string parent = link(twin, table, heir);
    change = parent.empty() ? "up = up" : "(kind, up) = (" + parent + ")";
  } else {
    const std::size_t column = below(tables_[table].payload.size());
    change = fmt::format("c{} = {}", column, generate_payload(tables_[table].payload[column]));
  }
  return fmt::format("UPDATE {} SET {} WHERE id = {};", name(table), change, id);
}

}  // namespace pgreshard::test

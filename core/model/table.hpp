#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What the catalog says about a table. All names are unquoted; all types and definitions are SQL
// that is valid with only pg_catalog on the search path.
namespace pgreshard {

struct QualifiedName {
  std::string schema;
  std::string name;
  auto operator<=>(const QualifiedName&) const = default;

  [[nodiscard]] std::string quoted() const;
  // For display and for JSON: as written in SQL, without "public.".
  [[nodiscard]] std::string display() const;
};

struct Column {
  std::string name;
  std::string type;       // with its modifier: "numeric(14,2)"
  std::string base_type;  // without modifier, and under any domains: "numeric", "bigint"
  // The schema of the = operator that the type's indexes use; an extension's types bring their own.
  std::string operator_schema = "pg_catalog";
  std::string collation;           // empty if the type has none; "default" for the database's
  bool deterministic = true;       // false if the collation calls different strings equal
  bool not_null = false;           // no row holds NULL; false under NOT NULL ... NOT VALID
  bool generated = false;          // computed from other columns: neither copied nor in the stream
  bool identity_always = false;    // cannot be the target of an UPDATE
  bool portable_binary = false;    // its binary form holds no OID and is the same on every server
  std::string default_expression;  // of a generated column, its expression
  bool is_virtual = false;         // generated when it is read, which can raise an error
  bool rejects_null = false;       // declared NOT NULL, validated or not

  // SQL that compares two values of this column's type.
  [[nodiscard]] std::string equals(std::string_view left, std::string_view right) const;
};

struct Index {
  std::string name;
  std::string definition;            // CREATE INDEX ...
  std::vector<std::string> columns;  // the key columns in order; empty text for an expression
  std::vector<std::string> inputs;   // every column that its keys, expressions and predicate read
  bool primary = false;
  bool unique = false;
  bool exclusion = false;
  bool deferrable = false;
  bool partial = false;
  bool valid = true;
  bool replica_identity = false;
  bool on_partition = false;  // only a partition of the table has it

  // A key whose last column is WITHOUT OVERLAPS. Unique under equality too, but ON CONFLICT cannot
  // name it by its columns, nor update its rows.
  [[nodiscard]] bool is_temporal() const { return unique && exclusion; }
};

// As pg_constraint.confdeltype spells it.
enum class ReferentialAction : char {
  no_action = 'a',
  restrict = 'r',
  cascade = 'c',
  set_null = 'n',
  set_default = 'd'
};

struct ForeignKey {
  std::string name;
  std::vector<std::string> columns;
  QualifiedName target;
  std::vector<std::string> target_columns;
  bool validated = true;  // false also if it starts or ends at a single partition
  bool enforced = true;   // false under NOT ENFORCED, which is never validated
  // PERIOD: the last column is a range. A row refers to every target row whose range overlaps its
  // own, and together they cover it.
  bool has_period = false;
  ReferentialAction on_delete = ReferentialAction::no_action;
  ReferentialAction on_update = ReferentialAction::no_action;
  std::vector<std::string> columns_set_on_delete;  // by SET NULL or SET DEFAULT
  // Only of a key that stands for an OwnerPath, whose join may need a cast: see there.
  std::vector<std::string> column_types;
};

// A relation that holds rows itself: an ordinary table, or a leaf of a partition tree.
struct Leaf {
  QualifiedName name;
  char replica_identity = 'd';
  std::vector<std::string> identity;  // the columns of the index that serves as replica identity
  bool logged = true;                 // false if it is unlogged or foreign
};

// An ordinary table, or the root of a partition tree, which stands for all its partitions.
// A child by inheritance is a table of its own.
struct Table {
  QualifiedName name;
  std::uint32_t oid = 0;  // on the server that it was read from
  bool partitioned = false;
  char replica_identity = 'd';  // pg_class.relreplident; of the leaves, if partitioned
  std::vector<Column> columns;
  // Identifies a row: the replica identity index, else the primary key, else a unique index that
  // could be the replica identity. Empty if there is none; rows are then told apart by all values.
  std::vector<std::string> key;
  // Of a partitioned table, also the unique and exclusion indexes that only a partition has.
  std::vector<Index> indexes;
  std::vector<ForeignKey> foreign_keys;
  std::vector<Leaf> leaves;
  std::int64_t bytes = 0;  // heap and TOAST, over all partitions
  double rows = 0;         // the statistics' estimate; negative if never analysed

  [[nodiscard]] const Column* find_column(std::string_view column) const;
  [[nodiscard]] const Column& column(std::string_view column) const;  // throws if there is none
  // With any of them, and over all its rows.
  [[nodiscard]] bool has_index_starting_with(const std::vector<std::string>& names) const;
  // Whether `key` is that of a temporal index.
  [[nodiscard]] bool has_temporal_key() const;
  // The columns that are copied: all but the generated ones.
  [[nodiscard]] std::vector<std::string> stored_columns() const;
  // What follows FROM, UPDATE or DELETE FROM to reach exactly this table's rows.
  [[nodiscard]] std::string relation() const;
};

// The quoted names with commas between them, each after `alias` and a dot if there is one.
std::string format_column_list(const std::vector<std::string>& columns,
                               std::string_view alias = {});

}  // namespace pgreshard

#include "verifier/checksum/row_hash.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/postgres/connection/search_path.hpp"
#include "verifier/sql/hash_jsonb_tree.hpp"

namespace pgreshard {
namespace {

const std::string kFirstSeed = "7046029254386353131";
constexpr std::string_view kNullHash = "4354685564936845355";
// Nested calls use up the server's stack, so a wide row is hashed in groups.
constexpr std::size_t kChainLength = 48;

// The built-in hashes of these types drop bits; their binary forms do not.
const std::map<std::string, std::string_view> kSendFunctions{
    {"timestamp with time zone", "timestamptz_send"},
    {"timestamp without time zone", "timestamp_send"},
    {"time with time zone", "timetz_send"},
    {"time without time zone", "time_send"},
    {"date", "date_send"},
    {"interval", "interval_send"},
    {"money", "cash_send"},
};

std::string build_column_value(const Column& column, std::string_view alias) {
  return format_column_list({column.name}, alias);
}

// hashint8extended() folds its value to 32 bits, but a seed is used whole.
std::string hash_word(std::string_view word, std::string_view seed) {
  return fmt::format("hashint4extended(0, {} # {})", seed, word);
}

std::string hash_bytes(std::string_view bytes, std::string_view seed) {
  return fmt::format("hash_array_extended(ARRAY[{}], {})", bytes, seed);
}

std::string hash_text(std::string_view text, std::string_view seed, TextForm form) {
  return form == TextForm::stored
             ? fmt::format("hashtextextended({} COLLATE \"C\", {})", text, seed)
             : hash_bytes(fmt::format("textsend({})", text), seed);
}

// The built-in hash covers the digits and the weight. This adds the sign, the scale unless the
// column fixes it, and which of NaN and the infinities it is.
std::string hash_numeric(std::string_view value, std::string_view seed, bool fixed_scale) {
  const std::string rest = fixed_scale ? fmt::format("numeric_cmp({}, 0)", value)
                                       : fmt::format(
                                             "COALESCE(scale({0}) * 4 + numeric_cmp({0}, 0), "
                                             "numeric_cmp({0}, 'Infinity') - 8)",
                                             value);
  return fmt::format("hashint4extended({}, hash_numeric_extended({}, {}))", rest, value, seed);
}

bool is_small_integer(const Column& column) {
  return column.base_type == "integer" || column.base_type == "smallint";
}

// The hash of a value that is not NULL. It names `seed` once, or a chain would grow exponentially.
std::string hash_present(const Column& column, const std::string& value, std::string_view seed,
                         TextForm form) {
  const std::string& type = column.base_type;
  if (type == "bigint" || is_small_integer(column)) {
    return hash_word(value + "::bigint", seed);
  }
  if (type == "boolean") {
    return fmt::format("hashint4extended({}::boolean::integer, {})", value, seed);
  }
  if (type == "text" || type == "character varying") {
    return hash_text(value + "::text", seed, form);
  }
  if (type == "numeric") {
    return hash_numeric(value, seed, false);
  }
  if (type == "uuid") {
    return fmt::format("uuid_hash_extended({}, {})", value, seed);
  }
  if (type == "bytea") {
    return hash_bytes(value + "::bytea", seed);
  }
  if (type == "double precision" || type == "real") {
    // NaN has many bit patterns, which print alike and which a copy as text does not keep.
    return hash_bytes(
        fmt::format("float8send(CASE WHEN {0}::float8 = 'NaN' THEN 'NaN' ELSE {0}::float8 END)",
                    value),
        seed);
  }
  if (type == "jsonb" && form == TextForm::utf8) {
    return fmt::format(fmt::runtime(sql::hash_jsonb_tree), fmt::arg("seed", seed),
                       fmt::arg("value", value + "::jsonb"));
  }
  if (const auto send = kSendFunctions.find(type); send != kSendFunctions.end()) {
    return hash_bytes(fmt::format("{}({})", send->second, value), seed);
  }
  // concat() calls the type's output function, where a cast to text might trim or be redefined.
  return hash_text(fmt::format("concat({})", qualify_object_names(column, value)), seed, form);
}

// 64 bits that stand for the value, or for NULL.
std::string build_nullable_word(const Column& column, const std::string& value, TextForm form) {
  // IS NULL would also hold for a composite whose fields are all NULL.
  return fmt::format("CASE WHEN {} IS NOT DISTINCT FROM NULL THEN {} ELSE {} END", value, kNullHash,
                     hash_present(column, value, kFirstSeed, form));
}

std::string hash_not_null(const Column& column, const std::string& value, std::string_view seed,
                          TextForm form) {
  if (is_small_integer(column)) {
    return fmt::format("hashint4extended({}, {})", value, seed);
  }
  if (column.type.starts_with("numeric(")) {
    return hash_numeric(value, seed, true);
  }
  return hash_present(column, value, seed, form);
}

// Each call takes in one column as its value, and another as a word mixed into its seed. Only with
// `assume_not_null` does it rely on Column::not_null, which makes it shorter.
std::string hash_chain(const Table& table, const std::vector<std::string>& columns,
                       std::string_view alias, TextForm form, bool assume_not_null) {
  std::vector<std::string> words;
  std::vector<const Column*> steps;
  for (const std::string& name : columns) {
    const Column& column = table.column(name);
    if (!assume_not_null || !column.not_null) {
      words.push_back(build_nullable_word(column, build_column_value(column, alias), form));
    } else if (column.base_type == "bigint") {
      words.push_back(build_column_value(column, alias) + "::bigint");
    } else {
      steps.push_back(&column);
    }
  }
  std::string hash = kFirstSeed;
  for (std::size_t i = 0; i < std::max(words.size(), steps.size()); ++i) {
    if (i >= steps.size()) {
      hash = hash_word(words[i], hash);
    } else {
      const std::string seed = i < words.size() ? fmt::format("{} # {}", hash, words[i]) : hash;
      hash = hash_not_null(*steps[i], build_column_value(*steps[i], alias), seed, form);
    }
  }
  return hash;
}

// A NULL in a not_null column would make the short chain NULL or constant, and hide the other
// columns. The planner never folds num_nulls(), whatever the catalog says about its arguments.
std::string hash_column_group(const Table& table, const std::vector<std::string>& columns,
                              std::string_view alias, TextForm form) {
  std::vector<std::string> not_null_columns = columns;
  std::erase_if(not_null_columns,
                [&](const std::string& name) { return !table.column(name).not_null; });
  const std::string general_hash = hash_chain(table, columns, alias, form, false);
  return not_null_columns.empty()
             ? general_hash
             : fmt::format("CASE WHEN num_nulls({}) = 0 THEN {} ELSE {} END",
                           format_column_list(not_null_columns, alias),
                           hash_chain(table, columns, alias, form, true), general_hash);
}

}  // namespace

std::string build_row_hash(const Table& table, const std::vector<std::string>& columns,
                           std::string_view alias, TextForm form) {
  if (columns.size() <= kChainLength) {
    return hash_column_group(table, columns, alias, form);
  }
  std::string hash = kFirstSeed;
  std::vector<std::string> group;
  for (const std::string& column : columns) {
    group.push_back(column);
    if (group.size() == kChainLength || &column == &columns.back()) {
      hash = hash_word(hash_column_group(table, group, alias, form), hash);
      group.clear();
    }
  }
  return hash;
}

std::string build_value_hash(const Column& column, std::string_view alias, const std::string& seed,
                             TextForm form) {
  const std::string value = build_column_value(column, alias);
  return fmt::format(
      "CASE WHEN {} IS NOT DISTINCT FROM NULL THEN hashint4extended(2, {}) ELSE {} END", value,
      seed, hash_present(column, value, seed, form));
}

}  // namespace pgreshard

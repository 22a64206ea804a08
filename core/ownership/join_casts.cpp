#include "core/ownership/join_casts.hpp"

#include <fmt/format.h>

// The fence runs this SQL with the application's schemas on the search path, so every function and
// operator is qualified.
namespace pgreshard {
namespace {

bool is_text_join_type(std::string_view type) {
  return type == "text" || type == "character varying" || type == "bpchar";
}

bool is_key_join_type(std::string_view type) {
  return type == "smallint" || type == "integer" || type == "bigint" || type == "uuid";
}

bool is_text_side(std::string_view type, std::string_view other_type) {
  return is_text_join_type(type) && is_key_join_type(other_type);
}

std::string build_text_test(const std::string& value, std::string_view operator_name,
                            std::string_view constant) {
  return fmt::format("({}::pg_catalog.text COLLATE pg_catalog.\"C\" OPERATOR(pg_catalog.{}) '{}')",
                     value, operator_name, constant);
}

std::string build_length_test(const std::string& value, std::string_view operator_name,
                              int length) {
  return fmt::format("pg_catalog.octet_length({}::pg_catalog.text) OPERATOR(pg_catalog.{}) {}",
                     value, operator_name, length);
}

// A regular expression with counted repetitions would be shorter, and four times as slow.
std::string build_supported_spelling_condition(const std::string& text, std::string_view key_type) {
  if (key_type == "uuid") {
    return fmt::format(
        "({} AND ({} OR {}) OR {} AND {})",
        build_text_test(text, "~~", "________-____-____-____-____________"),
        build_text_test(text, "~", "^[0-9a-f]+-[0-9a-f]+-[0-9a-f]+-[0-9a-f]+-[0-9a-f]+$"),
        build_text_test(text, "~", "^[0-9A-F]+-[0-9A-F]+-[0-9A-F]+-[0-9A-F]+-[0-9A-F]+$"),
        build_length_test(text, "=", 32), build_text_test(text, "~", "^(?:[0-9a-f]+|[0-9A-F]+)$"));
  }
  // Texts of one length sort as their magnitudes do, and a minus sign sorts before every digit.
  return fmt::format(
      "({} AND ({} OR {} AND {} OR {} AND {}))",
      build_text_test(text, "~", "^(?:0|-?[1-9][0-9]*)$"), build_length_test(text, "<", 19),
      build_length_test(text, "=", 19), build_text_test(text, "<=", "9223372036854775807"),
      build_length_test(text, "=", 20), build_text_test(text, "<=", "-9223372036854775808"));
}

// The CASE is inside the cast, so no order of evaluation can pass the cast an invalid text.
std::string build_parsed_key(const std::string& text, std::string_view key_type) {
  return fmt::format("(CASE WHEN {} THEN {}::pg_catalog.text END)::pg_catalog.{}",
                     build_supported_spelling_condition(text, key_type), text,
                     key_type == "uuid" ? "uuid" : "int8");
}

std::string build_key_spellings(const std::string& key, std::string_view key_type) {
  std::string printed = fmt::format("{}::pg_catalog.text", key);
  if (key_type != "uuid") {
    return printed;
  }
  return fmt::format("{0}, pg_catalog.upper({0}), {1}, pg_catalog.upper({1})", printed,
                     fmt::format("pg_catalog.replace({}, '-', '')", printed));
}

// The two comparisons are equivalent. The first can use an index on the key, and the second an
// index on the text.
std::string build_cast_join(const std::string& text, std::string_view text_type,
                            const std::string& key, std::string_view key_type) {
  return fmt::format(
      "({0} OPERATOR(pg_catalog.=) {1} AND "
      "{2}::pg_catalog.{3} OPERATOR(pg_catalog.=) ANY (ARRAY[{4}]::pg_catalog.{3}[]))",
      key, build_parsed_key(text, key_type), text, text_type == "bpchar" ? "bpchar" : "text",
      build_key_spellings(key, key_type));
}

}  // namespace

bool needs_join_cast(std::string_view left_type, std::string_view right_type) {
  return (is_text_join_type(left_type) && is_key_join_type(right_type)) ||
         (is_key_join_type(left_type) && is_text_join_type(right_type));
}

std::string build_join_key(const std::string& value, std::string_view type,
                           std::string_view other_type) {
  return is_text_side(type, other_type) ? build_parsed_key(value, other_type) : value;
}

std::string build_join_condition(const Column& column, const std::string& value,
                                 std::string_view other_type, const std::string& other_value) {
  if (!needs_join_cast(column.base_type, other_type)) {
    return column.equals(value, other_value);
  }
  return is_text_join_type(column.base_type)
             ? build_cast_join(value, column.base_type, other_value, other_type)
             : build_cast_join(other_value, other_type, value, column.base_type);
}

std::string build_unsupported_spelling_condition(const std::string& value, std::string_view type,
                                                 std::string_view other_type) {
  if (!is_text_side(type, other_type)) {
    return "false";
  }
  return fmt::format(
      "(NOT {} AND {})", build_supported_spelling_condition(value, other_type),
      build_text_test(value, "~",
                      other_type == "uuid" ? "^[{]?([0-9a-fA-F]{4}-?){8}[}]?$"
                                           : "^[[:space:]]*[-+]?0*[0-9]{1,18}[[:space:]]*$"));
}

}  // namespace pgreshard

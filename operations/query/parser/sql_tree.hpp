#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/model/table.hpp"

// PostgreSQL's own parser, through libpg_query. A node is {"kind": {fields}}, with the names that
// pg_query.proto gives them. Parsing throws a UsageError for what it cannot read.
namespace pgreshard {

using Tree = nlohmann::json;

// The only statement of `sql`, without its semicolon.
std::string extract_single_statement(const std::string& sql);

// The fields of a SELECT. Equal expressions have equal trees.
Tree parse_select(const std::string& sql);
// The same, but nodes have their `location` in the text.
Tree parse_located(const std::string& sql);
Tree parse_expression(const std::string& sql);

class Unprintable : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Throws Unprintable unless the text parses back to the same tree.
std::string print_select(const Tree& select);

// The field, or null, which is also an empty list.
const Tree& child(const Tree& node, const char* name);
// Of a list of string nodes, such as a qualified name. Any other node gives empty text.
std::vector<std::string> get_names(const Tree& list);
// The table that a `range_var` names, and what the query calls it.
QualifiedName get_relation(const Tree& range_var);
std::string get_alias(const Tree& range_var);
// The conditions that AND joins, at any depth.
std::vector<Tree> split_conjuncts(const Tree& condition);

// Visits parents first, and the children of those for which `visit` returns true.
void walk(const Tree& tree, const std::function<bool(const Tree&)>& visit);
// The fields of every node of that kind, at any depth.
std::vector<const Tree*> find_all(const Tree& tree, const char* kind);
// The arms of a UNION are bare fields, so a SELECT is known by those and not by its kind.
bool is_select(const Tree& fields);

}  // namespace pgreshard

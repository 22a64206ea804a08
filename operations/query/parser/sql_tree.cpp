#include "operations/query/parser/sql_tree.hpp"

#include <fmt/format.h>
#include <pg_query.h>
#include <pg_query/pg_query.pb-c.h>

#include <algorithm>
#include <array>
#include <memory>

#include "core/util/errors.hpp"
#include "operations/query/parser/protobuf_json.hpp"

namespace pgreshard {
namespace {

template <typename Result>
auto make_scope_deleter(const Result& result, void (*free_result)(Result)) {
  const auto release = [free_result](const Result* held) { free_result(*held); };
  return std::unique_ptr<const Result, decltype(release)>(&result, release);
}

void require_parsed(const PgQueryError* error) {
  if (error != nullptr) {
    throw UsageError(
        fmt::format("{}; `query` reads the SQL of PostgreSQL {}", error->message, PG_MAJORVERSION),
        "usage.syntax");
  }
}

void forget_spelling(Tree& tree) {
  if (tree.is_object()) {
    std::erase_if(tree.get_ref<Tree::object_t&>(),
                  [](const auto& field) { return field.first.ends_with("location"); });
    // As a plain call, AT TIME ZONE and its like need no rules of precedence.
    if (tree.contains("funcformat")) {
      tree["funcformat"] = "COERCE_EXPLICIT_CALL";
    }
  }
  for (Tree& inner : tree) {
    if (inner.is_structured()) {
      forget_spelling(inner);
    }
  }
}

// libpg_query excludes some parentheses that it needs. It prints a row of one value as a pair.
void add_parentheses(Tree& tree) {
  constexpr std::array kOperations{"a_expr", "bool_expr", "null_test", "boolean_test",
                                   "collate_clause"};
  for (Tree& inner : tree) {
    if (inner.is_structured()) {
      add_parentheses(inner);
    }
  }
  if (std::ranges::any_of(kOperations, [&](const char* kind) { return tree.contains(kind); })) {
    Tree row;
    row["row_expr"]["row_format"] = "COERCE_IMPLICIT_CAST";
    row["row_expr"]["args"].push_back(std::move(tree));
    tree = std::move(row);
  }
}

std::string deparse(Tree select) {
  add_parentheses(select);
  Tree statements;
  statements["version"] = PG_VERSION_NUM;
  statements["stmts"][0]["stmt"]["select_stmt"] = std::move(select);
  std::string packed = pack_message(pg_query__parse_result__descriptor, statements);
  const PgQueryDeparseResult result = pg_query_deparse_protobuf({packed.size(), packed.data()});
  const auto release = make_scope_deleter(result, pg_query_free_deparse_result);
  if (result.error != nullptr) {
    throw Unprintable(result.error->message);
  }
  return result.query;
}

}  // namespace

std::string extract_single_statement(const std::string& sql) {
  const PgQuerySplitResult result = pg_query_split_with_parser(sql.c_str());
  const auto release = make_scope_deleter(result, pg_query_free_split_result);
  require_parsed(result.error);
  if (result.n_stmts != 1) {
    throw UsageError(fmt::format("`query` takes one statement, and got {}", result.n_stmts),
                     "usage.statement-count");
  }
  const PgQuerySplitStmt& statement = **result.stmts;
  return sql.substr(static_cast<std::size_t>(statement.stmt_location),
                    static_cast<std::size_t>(statement.stmt_len));
}

Tree parse_located(const std::string& sql) {
  const PgQueryProtobufParseResult result = pg_query_parse_protobuf(sql.c_str());
  const auto release = make_scope_deleter(result, pg_query_free_protobuf_parse_result);
  require_parsed(result.error);
  Tree statements = unpack_message(pg_query__parse_result__descriptor,
                                   {result.parse_tree.data, result.parse_tree.len});
  return std::move(statements.at("stmts").at(0).at("stmt").at("select_stmt"));
}

Tree parse_select(const std::string& sql) {
  Tree select = parse_located(sql);
  forget_spelling(select);
  return select;
}

Tree parse_expression(const std::string& sql) {
  return parse_select("SELECT " + sql).at("target_list").at(0).at("res_target").at("val");
}

std::string print_select(const Tree& select) {
  std::string sql = deparse(select);
  try {
    if (parse_select(sql) == select) {
      return sql;
    }
  } catch (const UsageError& error) {
    throw Unprintable(error.what());
  }
  throw Unprintable("libpg_query printed another query: " + sql);
}

const Tree& child(const Tree& node, const char* name) {
  static const Tree absent;
  return node.contains(name) ? node[name] : absent;
}

std::vector<std::string> get_names(const Tree& list) {
  std::vector<std::string> names;
  for (const Tree& node : list) {
    names.push_back(node.contains("string") ? node["string"].value("sval", "") : "");
  }
  return names;
}

QualifiedName get_relation(const Tree& range_var) {
  return {range_var.value("schemaname", ""), range_var.at("relname")};
}

std::string get_alias(const Tree& range_var) {
  return range_var.contains("alias") ? range_var["alias"].at("aliasname") : range_var.at("relname");
}

std::vector<Tree> split_conjuncts(const Tree& condition) {
  const Tree& joined = child(condition, "bool_expr");
  if (child(joined, "boolop") != "AND_EXPR") {
    return std::vector<Tree>(condition.is_null() ? 0 : 1, condition);
  }
  std::vector<Tree> all;
  for (const Tree& part : joined.at("args")) {
    all.append_range(split_conjuncts(part));
  }
  return all;
}

void walk(const Tree& tree, const std::function<bool(const Tree&)>& visit) {
  if (tree.is_structured() && visit(tree)) {
    for (const Tree& inner : tree) {
      walk(inner, visit);
    }
  }
}

std::vector<const Tree*> find_all(const Tree& tree, const char* kind) {
  std::vector<const Tree*> found;
  walk(tree, [&](const Tree& node) {
    if (node.contains(kind)) {
      found.push_back(&node[kind]);
    }
    return true;
  });
  return found;
}

bool is_select(const Tree& fields) {
  return fields.contains("limit_option");
}

}  // namespace pgreshard

#include "operations/query/pushdown/two_steps.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace pgreshard {
namespace {

// What a block does with its rows once they are joined and filtered.
constexpr std::array kMergedClauses{"distinct_clause", "target_list",   "group_clause",
                                    "having_clause",   "window_clause", "sort_clause"};

bool can_combine(const Tree& call) {
  static const std::set<std::string> kinds{"count",    "sum",     "avg",   "min",     "max",
                                           "bool_and", "bool_or", "every", "bit_and", "bit_or"};
  const std::vector<std::string> name = get_names(call.at("funcname"));
  return name.size() == 1 && kinds.contains(name[0]) && !call.contains("agg_order");
}

// The expressions of a GROUP BY, through ROLLUP, CUBE and GROUPING SETS.
void add_grouping_expressions(const Tree& list, std::vector<Tree>& expressions) {
  for (const Tree& item : list) {
    if (item.contains("grouping_set")) {
      add_grouping_expressions(child(item["grouping_set"], "content"), expressions);
    } else if (child(child(item, "row_expr"), "row_format") == "COERCE_IMPLICIT_CAST") {
      add_grouping_expressions(item["row_expr"].at("args"), expressions);
    } else {
      expressions.push_back(item);
    }
  }
}

std::optional<std::int64_t> parse_plain_number(const Tree& node) {
  const Tree& number = child(child(node, "a_const"), "ival");
  return number.is_null() ? std::nullopt : std::optional(number.value("ival", 0));
}

}  // namespace

TwoSteps::TwoSteps(const Tree& select, const ReadQuery& query) : select_(select), query_(query) {
  choose_keys();
  // The part must send whatever the merge reads.
  static_cast<void>(merge("unknown", {}));
}

void TwoSteps::choose_keys() {
  std::vector<Tree> keys;
  add_grouping_expressions(child(select_, "group_clause"), keys);
  bool aggregates = select_.contains("group_clause") || select_.contains("having_clause");
  bool has_windows = false;
  bool combines = true;
  const auto note = [&](const Tree& node) {
    const Tree& call = child(node, "func_call");
    if (query_.is_aggregate(node) && call.contains("agg_distinct")) {
      // Duplicates make no difference to it, so it stays in the merge, over one row of each kind.
      keys.append_range(call.at("args"));
      keys.push_back(child(call, "agg_filter"));
    } else if (query_.is_aggregate(node)) {
      combines = combines && can_combine(call);
    }
    aggregates = aggregates || query_.is_aggregate(node);
    has_windows = has_windows || call.contains("over");
    combines = combines &&
               (call.is_null() || !query_.varying.contains(get_names(call.at("funcname")).back()));
    return true;
  };
  for (const char* clause : kMergedClauses) {
    walk(child(select_, clause), note);
  }
  const Tree& distinct = child(select_, "distinct_clause");
  const bool only_distinct =
      !aggregates && !has_windows && distinct.size() == 1 && distinct[0].empty();
  for (const Tree& target : only_distinct ? child(select_, "target_list") : Tree()) {
    keys.push_back(target.at("res_target").at("val"));
  }
  groups_ = combines && (aggregates || only_distinct);
  keeps_rows_ = combines && !aggregates && !has_windows && distinct.empty();
  for (const Tree& key : keys) {
    if (groups_ && !find_all(key, "column_ref").empty()) {
      sent(key);
    }
  }
  keys_ = columns_.size();
}

Tree TwoSteps::part() const {
  std::vector<std::string> targets;
  std::vector<std::size_t> key_places;
  // A row of no columns cannot be copied.
  for (std::size_t place = 1; place <= std::max<std::size_t>(columns_.size(), 1); ++place) {
    targets.push_back(fmt::format("true AS c{}", place));
    if (place <= keys_) {
      key_places.push_back(place);
    }
  }
  std::string outline = fmt::format("SELECT {}", fmt::join(targets, ", "));
  if (groups_) {
    // With no keys, a shard that has no rows would send one all the same.
    outline += keys_ == 0 ? " HAVING count(*) > 0"
                          : fmt::format(" GROUP BY {}", fmt::join(key_places, ", "));
  }
  const std::optional<std::int64_t> limit = count_needed_rows();
  Tree part = parse_select(limit ? fmt::format("{} LIMIT {}", outline, *limit) : outline);
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    part["target_list"][i]["res_target"]["val"] = columns_[i];
  }
  for (const std::string clause : {"from_clause", "where_clause", "sort_clause", "limit_option"}) {
    if (select_.contains(clause) &&
        (limit || clause == "from_clause" || clause == "where_clause")) {
      part[clause] = select_[clause];
    }
  }
  return part;
}

bool TwoSteps::shrinks() const {
  return groups_ || count_needed_rows();
}

Tree TwoSteps::merge(const std::string& gathered, const std::set<std::string>& bigint_columns) {
  bigint_columns_ = bigint_columns;
  Tree merge = select_;
  merge.erase("where_clause");
  merge["from_clause"] = parse_select(fmt::format("SELECT FROM {} part", gathered))["from_clause"];
  for (Tree& target : merge["target_list"]) {
    // A column that stands alone gives the result its name.
    Tree& fields = target.at("res_target");
    if (const Tree& column = child(fields.at("val"), "column_ref"); !column.is_null()) {
      fields.emplace("name", get_names(column.at("fields")).back());
    }
  }
  for (const char* clause : kMergedClauses) {
    if (merge[clause].is_null()) {
      merge.erase(clause);
    } else {
      rewrite_expression(merge[clause]);
    }
  }
  return merge;
}

// Puts the part's columns in place of what the part computes.
void TwoSteps::rewrite_expression(Tree& tree) {
  const auto keys_end = columns_.begin() + static_cast<std::ptrdiff_t>(keys_);
  // A grouping part has no column but its keys. PostgreSQL refuses it if this asks for another.
  if (tree.contains("column_ref") || std::find(columns_.begin(), keys_end, tree) != keys_end) {
    tree = parse_expression("part." + sent(tree));
  } else if (groups_ && query_.is_aggregate(tree) && !tree["func_call"].contains("agg_distinct")) {
    tree = parse_expression(combined(tree));
  } else {
    for (Tree& inner : tree) {
      if (inner.is_structured()) {
        rewrite_expression(inner);
      }
    }
  }
}

std::string TwoSteps::combined(Tree aggregate) {
  Tree& call = aggregate.at("func_call");
  Tree& name = call.at("funcname").at(0).at("string").at("sval");
  const std::string function = name;
  if (function == "avg") {
    name = "count";
    const std::string count = sent(aggregate);
    // Times one makes a real a double, in which avg() adds up and sum() does not.
    Tree widened = parse_expression("NULL * 1");
    widened["a_expr"]["lexpr"] = call.at("args").at(0);
    call["args"][0] = widened;
    name = "sum";
    return fmt::format("sum(part.{}) / sum(part.{})", sent(aggregate), count);
  }
  const std::string column = sent(aggregate);
  if (function == "count") {
    return fmt::format("coalesce(sum(part.{}), 0)::bigint", column);
  }
  // The sum of bigints is a numeric, which divides differently.
  return fmt::format("{}(part.{}){}", function, column,
                     function == "sum" && bigint_columns_.contains(column) ? "::bigint" : "");
}

// Returns the name of the part's column.
std::string TwoSteps::sent(const Tree& expression) {
  const auto place =
      static_cast<std::size_t>(std::ranges::find(columns_, expression) - columns_.begin());
  if (place == columns_.size()) {
    columns_.push_back(expression);
  }
  return fmt::format("c{}", place + 1);
}

// Each shard's first rows hold the fleet's.
std::optional<std::int64_t> TwoSteps::count_needed_rows() const {
  const auto count = parse_plain_number(child(select_, "limit_count"));
  const auto skipped =
      select_.contains("limit_offset") ? parse_plain_number(select_["limit_offset"]) : 0;
  return keeps_rows_ && count && skipped ? std::optional(*count + *skipped) : std::nullopt;
}

}  // namespace pgreshard

#include "planner/keys/statement_shape.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

namespace pgreshard {
namespace {

// The server prints every operation in parentheses of its own, so "(a AND b)" gives a and b.
std::vector<std::string_view> split_operands(std::string_view text, std::string_view operation) {
  if (!text.starts_with('(') || !text.ends_with(')')) {
    return {text};
  }
  std::vector<std::string_view> operands;
  std::size_t start = 1;
  int depth = 0;
  char quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (quote != 0) {
      quote = text[i] == quote ? '\0' : quote;
    } else if (text[i] == '\'' || text[i] == '"') {
      quote = text[i];
    } else if (text[i] == '(' || text[i] == ')') {
      depth += text[i] == '(' ? 1 : -1;
    } else if (depth == 1 && text.substr(i).starts_with(operation)) {
      operands.push_back(text.substr(start, i - start));
      start = i + operation.size();
    }
  }
  operands.push_back(operands.empty() ? text : text.substr(start, text.size() - 1 - start));
  return operands;
}

std::string strip_punctuation(std::string text) {
  std::erase_if(text, [](char letter) { return letter == '(' || letter == ')' || letter == '"'; });
  return text;
}

std::string parse_column_term(const std::string& alias, const std::string& column) {
  return strip_punctuation(alias + "." + column);
}

class ShapeReader {
 public:
  explicit ShapeReader(const std::vector<Table>& tables) {
    for (const Table& table : tables) {
      tables_[table.name] = &table;
      for (const Leaf& leaf : table.leaves) {
        tables_[leaf.name] = &table;
      }
    }
  }

  StatementShape read(const nlohmann::json& plans) {
    for (const nlohmann::json& each : plans) {
      visit(each.at("Plan"));
    }
    return std::move(shape_);
  }

 private:
  void visit(const nlohmann::json& node) {
    // Each of its scans has only one of several alternatives.
    if (node.value("Node Type", "") == "BitmapOr") {
      return;
    }
    note_use(node);
    for (const nlohmann::json& child : node.value("Plans", nlohmann::json::array())) {
      visit(child);
    }
    shape_.needs_sort = shape_.needs_sort || node.value("Node Type", "").ends_with("Sort");
    for (const std::string kind :
         {"Index Cond", "Recheck Cond", "Filter", "Hash Cond", "Merge Cond", "Join Filter"}) {
      const std::string condition = node.value(kind, "");
      for (const std::string_view part : split_operands(condition, " AND ")) {
        if (const auto sides = split_operands(part, " = "); sides.size() == 2) {
          shape_.equalities.push_back({term(sides[0]), term(sides[1]), kind == "Index Cond"});
        }
      }
    }
  }

  void note_use(const nlohmann::json& node) {
    const auto found = tables_.find({node.value("Schema", ""), node.value("Relation Name", "")});
    const bool writes = node.value("Node Type", "") == "ModifyTable";
    // The rows of an update or a delete come from a scan below it.
    if (found == tables_.end() || (writes && node.value("Operation", "") != "Insert")) {
      return;
    }
    const std::string alias = strip_punctuation(node.value("Alias", ""));
    // The partitions of `orders` go by orders_1, orders_2 and so on, but its joins by its own name.
    const std::size_t number = alias.find_last_not_of("0123456789");
    if (found->second->partitioned && number + 1 < alias.size() && alias[number] == '_') {
      partition_aliases_[alias] = alias.substr(0, number);
    }
    shape_.uses.push_back({found->second->name, resolve_alias(alias), writes});
  }

  [[nodiscard]] std::string resolve_alias(const std::string& alias) const {
    return partition_aliases_.contains(alias) ? partition_aliases_.at(alias) : alias;
  }

  [[nodiscard]] std::string term(std::string_view side) const {
    const std::string text = strip_punctuation(std::string(side.substr(0, side.find("::"))));
    if (text.starts_with('\'') || text.find_first_not_of("$0123456789") == std::string::npos) {
      return StatementShape::kGivenValue;
    }
    const std::size_t dot = std::min(text.find('.'), text.size());
    return resolve_alias(text.substr(0, dot)) + text.substr(dot);
  }

  std::map<QualifiedName, const Table*> tables_;
  std::map<std::string, std::string> partition_aliases_;
  StatementShape shape_;
};

bool has_order_by(const std::string& statement) {
  std::string squeezed;
  for (const char letter : statement) {
    if (const auto code = static_cast<unsigned char>(letter); std::isspace(code) == 0) {
      squeezed += static_cast<char>(std::tolower(code));
    }
  }
  return squeezed.contains("orderby");
}

// Tells whether a use of a table is held to one value of the key.
class KeyPins {
 public:
  KeyPins(const StatementShape& shape, const ShardingSchema& sharding_schema)
      : shape_(shape), sharding_schema_(sharding_schema) {}

  [[nodiscard]] bool holds(const StatementShape::Use& use) const {
    const ClassifiedTable& table = *sharding_schema_.find(use.table);
    if (use.is_insert) {
      return true;
    }
    if (table.paths.empty()) {
      return are_equal(parse_column_term(use.alias, table.tenant_column),
                       StatementShape::kGivenValue);
    }
    const OwnerPath& path = table.paths.front();
    return std::ranges::any_of(shape_.uses, [&](const StatementShape::Use& parent) {
      bool is_joined =
          parent.table == sharding_schema_.tables[path.parent].name && !parent.is_insert;
      for (std::size_t i = 0; is_joined && i < path.columns.size(); ++i) {
        is_joined = are_equal(parse_column_term(use.alias, path.columns[i]),
                              parse_column_term(parent.alias, path.parent_columns[i]));
      }
      return is_joined && holds(parent);
    });
  }

  [[nodiscard]] bool is_searched_by_key(const StatementShape::Use& use) const {
    const std::string key =
        parse_column_term(use.alias, sharding_schema_.find(use.table)->tenant_column);
    return std::ranges::any_of(shape_.equalities, [&](const StatementShape::Equality& each) {
      return each.is_indexed && each.left == key;
    });
  }

 private:
  [[nodiscard]] bool are_equal(const std::string& from, const std::string& to) const {
    std::set<std::string> reached{from};
    for (std::size_t known = 0; std::exchange(known, reached.size()) != reached.size();) {
      for (const StatementShape::Equality& each : shape_.equalities) {
        if (reached.contains(each.left) || reached.contains(each.right)) {
          reached.insert({each.left, each.right});
        }
      }
    }
    return reached.contains(to);
  }

  const StatementShape& shape_;
  const ShardingSchema& sharding_schema_;
};

}  // namespace

StatementShape parse_statement_shape(const std::string& statement, const std::string& plan,
                                     const std::vector<Table>& tables) {
  // The names in an SQL_ASCII database need not be UTF-8.
  const nlohmann::json plans = nlohmann::json::parse(plan, nullptr, false);
  StatementShape shape = plans.is_array() ? ShapeReader(tables).read(plans) : StatementShape{};
  shape.has_order = has_order_by(statement);
  return shape;
}

StatementFit evaluate_statement_fit(const StatementShape& shape,
                                    const ShardingSchema& sharding_schema) {
  std::vector<StatementShape::Use> uses = shape.uses;
  std::erase_if(uses, [&](const auto& use) {
    return sharding_schema.find(use.table)->role != TableRole::tenant;
  });
  if (uses.empty()) {
    return {StatementFit::Reach::uncovered};
  }
  const KeyPins pins(shape, sharding_schema);
  if (!std::ranges::all_of(uses, [&](const auto& use) { return pins.holds(use); })) {
    return {StatementFit::Reach::every_shard};
  }
  StatementFit fit{StatementFit::Reach::one_shard};
  if (shape.has_order) {
    fit.sorts_by_index = !shape.needs_sort && std::ranges::any_of(uses, [&](const auto& use) {
      return pins.is_searched_by_key(use);
    });
  }
  return fit;
}

}  // namespace pgreshard

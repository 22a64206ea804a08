#include "operations/query/parser/select_block.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

bool read_source(const Tree& item, const ReadQuery& query, SelectBlock& block) {
  const Tree& mention = child(item, "range_var");
  if (mention.is_null() || query.named_by(mention) == nullptr ||
      child(mention, "alias").contains("colnames")) {
    return false;
  }
  block.sources.push_back({get_alias(mention), query.named_by(mention), !mention.contains("inh")});
  return true;
}

bool read_from_item(const Tree& item, const ReadQuery& query, SelectBlock& block) {
  const Tree& join = child(item, "join_expr");
  if (join.is_null()) {
    return read_source(item, query, block);
  }
  const auto first = static_cast<std::ptrdiff_t>(block.sources.size());
  const bool left_joined = join.at("jointype") == "JOIN_LEFT";
  if ((!left_joined && join.at("jointype") != "JOIN_INNER") || join.contains("alias") ||
      !read_from_item(join.at("larg"), query, block) ||
      !read_source(join.at("rarg"), query, block)) {
    return false;
  }
  SelectBlock::Source& joined = block.sources.back();
  joined.left_joined = left_joined;
  joined.on = split_conjuncts(child(join, "quals"));
  for (const std::string& column : get_names(child(join, "using_clause"))) {
    const auto left = std::find_if(
        block.sources.begin() + first, block.sources.end() - 1,
        [&](const SelectBlock::Source& source) { return source.table().find_column(column); });
    joined.on.push_back(
        parse_expression(fmt::format("{0}.{2} = {1}.{2}", quote_name(left->alias),
                                     quote_name(joined.alias), quote_name(column))));
  }
  return true;
}

}  // namespace

const SelectBlock::Source* SelectBlock::find_source(const Tree& node) const {
  const std::vector<std::string> name = get_names(child(child(node, "column_ref"), "fields"));
  const auto found = std::ranges::find_if(sources, [&](const Source& source) {
    return name.size() == 2 && source.alias == name[0] &&
           source.table().find_column(name[1]) != nullptr;
  });
  return found == sources.end() ? nullptr : &*found;
}

std::optional<SelectBlock> read_select_block(const Tree& select, const ReadQuery& query) {
  if (!select.contains("from_clause") || select.contains("with_clause")) {
    return std::nullopt;
  }
  SelectBlock block;
  block.select = select;
  bool plain = std::ranges::all_of(
      select["from_clause"], [&](const Tree& item) { return read_from_item(item, query, block); });
  walk(select, [&](const Tree& node) {
    plain = plain && !node.contains("sub_link") &&
            (!node.contains("column_ref") || block.find_source(node) != nullptr);
    return plain;
  });
  return plain ? std::optional(std::move(block)) : std::nullopt;
}

}  // namespace pgreshard

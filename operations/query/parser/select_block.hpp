#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operations/query/parser/read_query.hpp"

namespace pgreshard {

// A SELECT that reads nothing but tables, joined by inner and left joins. It has no subquery, and
// uses no column of an outer query.
struct SelectBlock {
  struct Source {
    std::string alias;
    const NamedTable* named = nullptr;
    bool only = false;
    bool left_joined = false;
    std::vector<Tree> on;  // the conditions of its join; USING is written out

    [[nodiscard]] const ClassifiedTable& table() const { return *named->table; }
  };

  Tree select;
  std::vector<Source> sources;

  // The source of a node that is a column, or null.
  [[nodiscard]] const Source* find_source(const Tree& node) const;
};

// Returns nullopt if `select` is of another shape.
std::optional<SelectBlock> read_select_block(const Tree& select, const ReadQuery& query);

}  // namespace pgreshard

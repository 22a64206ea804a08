#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/model/table.hpp"

// SQL expressions that hash values to 64 bits. Two values hash alike exactly when they print alike,
// except for chance. Collation, settings, OIDs and the server's version play no part.
namespace pgreshard {

enum class TextForm {
  stored,  // the bytes as they are, for two databases of one encoding
  utf8,    // converted first, which is slower
};

// One hash of these columns of the row called `alias`, arranged for speed: the result depends on
// the columns' declarations, so compare only what one Table's expression gave. It is never NULL,
// and covers every column even in a row that contradicts Column::not_null.
std::string build_row_hash(const Table& table, const std::vector<std::string>& columns,
                           std::string_view alias, TextForm form);

// The hash of one column, continuing from the bigint expression `seed`. It is never NULL, and stays
// the same when the column is renamed, widened (integer to bigint, varchar to text, more digits) or
// made NOT NULL.
std::string build_value_hash(const Column& column, std::string_view alias, const std::string& seed,
                             TextForm form);

}  // namespace pgreshard

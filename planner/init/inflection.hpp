#pragma once

#include <string>
#include <string_view>
#include <vector>

// The naming conventions of application frameworks, used to guess undeclared joins.
namespace pgreshard {

// "LineItem" and "lineItem" give "line_item"; "Billing::Invoice" gives "billing_invoice".
std::string to_snake_case(std::string_view name);

// What a table of such things may be called, in snake case: "category", "categories".
std::vector<std::string> guess_table_names(std::string_view thing);

// "order" for the column order_id or orderId and the suffix "id". Empty without the suffix.
std::string strip_suffix(std::string_view column, std::string_view suffix);

}  // namespace pgreshard

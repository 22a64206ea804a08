#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "core/model/action.hpp"
#include "core/util/errors.hpp"

// The forms of output that several commands share.
namespace pgreshard {

// To standard output, with a line end.
void print_result(const std::string& text);

// One line. Bytes that are not UTF-8, which an SQL_ASCII database can hold, are replaced.
std::string format_json(const nlohmann::json& data);

// From an array of their names.
Tenants parse_tenants_json(const nlohmann::json& names);

// Aligned columns; the first row is the heading. Control characters in cells are escaped.
std::string format_table(const std::vector<std::vector<std::string>>& rows);

nlohmann::json serialize_problems(const Problems& problems);
std::string format_problems(const Problems& problems);

// `facts` and `preface` go with the actions, in the JSON and the text.
void print_dry_run(const Invocation& invocation, const Actions& actions,
                   nlohmann::json facts = nlohmann::json::object(),
                   const std::string& preface = {});

}  // namespace pgreshard

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/model/table.hpp"
#include "core/postgres/connection/session.hpp"

// A function body that is stored as text resolves its names through the caller's search path, and
// the server runs such functions for us: to plan any statement on a table with an expression index,
// and for constraints, domains and generated columns. So in a database that has such functions, a
// Session's path is "pg_catalog, <application schemas>, pg_temp". In any other database it has no
// application schema.
//
// pg_catalog comes first, so only an overload with other argument types could capture a call of
// ours. Trusted roles are those that can already run code as our role: superusers, the database's
// owner, and the roles that we belong to or that belong to us.
//
//   A schema                                    is on the path
//   with an overload of an untrusted role       never
//   in which an untrusted role may CREATE       if our tables' functions use it
//   with an overload of a trusted role          if a function uses it
//   any other                                   if it is configured, or has a function
namespace pgreshard {

struct ApplicationSchema {
  std::string name;                // as SQL
  bool is_shared = false;          // an untrusted role may CREATE in it
  std::string untrusted_overload;  // as ALTER and DROP name it, or empty
  std::string attached_function;   // one of its functions that our tables use, or empty
  bool is_on_path = false;
  bool is_configured = false;  // a search_path setting of a role or of the database lists it
};

// In search order. Empty if no function of the database depends on the search path.
std::vector<ApplicationSchema> read_application_schemas(Session& session);

// The names of the `schemas` that are on the path, with commas between them.
std::string join_path_schemas(const std::vector<ApplicationSchema>& schemas);

// The value of search_path for a result of join_path_schemas().
std::string format_search_path(const std::string& application_schemas);

// The server omits the schema of a name that is visible on the path, in format_type(), reg* values
// and pg_get_*def(). While this object lives, `session` has no application schema on its path, so
// names can be stored, shown and compared between shards. Read no table of the application then.
class CatalogSearchPath {
 public:
  explicit CatalogSearchPath(Session& session);
  ~CatalogSearchPath();
  CatalogSearchPath(const CatalogSearchPath&) = delete;
  CatalogSearchPath& operator=(const CatalogSearchPath&) = delete;

 private:
  Session& session_;
  std::string restore_statement_;  // empty if the path was not changed
};

// One statement under a CatalogSearchPath.
Rows query_catalog(Session& session, std::string_view sql, const Parameters& parameters = {});

// An expression that prints as `value` does, except for a reg* `column` with the schema of each
// name outside pg_catalog, whatever the session's path is.
std::string qualify_object_names(const Column& column, const std::string& value);

// A select list of qualify_object_names() for `columns` of the table `alias`.
std::string format_portable_columns(const Table& table, const std::vector<std::string>& columns,
                                    std::string_view alias);

}  // namespace pgreshard

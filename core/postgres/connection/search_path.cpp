#include "core/postgres/connection/search_path.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/postgres/sql/application_schemas.hpp"
#include "core/util/sql_text.hpp"
#include "core/util/system/interrupt.hpp"

namespace pgreshard {

std::vector<ApplicationSchema> read_application_schemas(Session& session) {
  std::vector<ApplicationSchema> schemas;
  for (const Row row : query_catalog(session, sql::application_schemas)) {
    schemas.push_back(
        {row.text(0), row.boolean(1), row.text(2), row.text(3), row.boolean(4), row.boolean(5)});
  }
  return schemas;
}

std::string join_path_schemas(const std::vector<ApplicationSchema>& schemas) {
  std::vector<std::string> names;
  for (const ApplicationSchema& schema : schemas) {
    if (schema.is_on_path) {
      names.push_back(schema.name);
    }
  }
  return join_with_commas(names);
}

std::string format_search_path(const std::string& application_schemas) {
  return application_schemas.empty() ? "pg_catalog, pg_temp"
                                     : fmt::format("pg_catalog, {}, pg_temp", application_schemas);
}

CatalogSearchPath::CatalogSearchPath(Session& session) : session_(session) {
  if (session.get_application_schemas().empty()) {
    return;
  }
  const bool is_local = session.in_transaction();
  const Rows previous = session.run(fmt::format("SHOW search_path; SET {} search_path = {}",
                                                is_local ? "LOCAL" : "", format_search_path({})));
  restore_statement_ = fmt::format("SELECT set_config('search_path', {}, {})",
                                   quote_literal(previous.front().view(0)), is_local);
}

CatalogSearchPath::~CatalogSearchPath() {
  if (restore_statement_.empty()) {
    return;
  }
  try {
    const Uninterruptible finish;
    session_.run(restore_statement_);
  } catch (const std::exception&) {
    // The rollback of a failed transaction restores the path.
    if (!session_.in_transaction()) {
      session_.close();
    }
  }
}

Rows query_catalog(Session& session, std::string_view sql, const Parameters& parameters) {
  const CatalogSearchPath catalog_path(session);
  return session.query(std::string(sql), parameters);
}

std::string qualify_object_names(const Column& column, const std::string& value) {
  // format_type() qualifies every type outside pg_catalog.
  if (!column.base_type.starts_with("reg") || column.base_type.contains('.')) {
    return value;
  }
  // The elements of an array are evaluated in order.
  return fmt::format(
      "(ARRAY[set_config('search_path', '{}', true), {}::text, "
      "set_config('search_path', current_setting('pgreshard.search_path'), true)])[2]",
      format_search_path({}), value);
}

std::string format_portable_columns(const Table& table, const std::vector<std::string>& columns,
                                    std::string_view alias) {
  std::vector<std::string> values;
  values.reserve(columns.size());
  for (const std::string& name : columns) {
    values.push_back(qualify_object_names(table.column(name), format_column_list({name}, alias)));
  }
  return join_with_commas(values);
}

}  // namespace pgreshard

#pragma once

#include <utility>
#include <vector>

#include "core/model/table.hpp"
#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// What `ignore` rules take out of a Catalog.
struct IgnoredObjects {
  std::vector<Table> relations;
  // The foreign keys that point at `relations`, each with the table that has it.
  std::vector<std::pair<QualifiedName, ForeignKey>> incoming_keys;
};

// The application's relations in one database, each list sorted by name. Left out are the system's
// schemas and ours, temporary tables, and tables that belong to an extension.
struct Catalog {
  std::vector<Table> tables;
  std::vector<Table> foreign_tables;
  std::vector<Table> materialized_views;
  IgnoredObjects ignored;  // only read_managed_catalog() fills it
};

// Takes four queries, however many tables there are. Joins the session's transaction if it has one.
Catalog read_catalog(Session& session);

// One cheap statement, whose result changes with any DDL. It may also change without any.
std::string read_catalog_version(Session& session);

}  // namespace pgreshard

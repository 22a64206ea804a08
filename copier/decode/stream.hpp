#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/ids.hpp"
#include "core/ownership/sharding_schema.hpp"
#include "core/postgres/connection/session.hpp"

// A stream is a slot, and the publications of the tenant tables through which it is read.
namespace pgreshard {

// Creates the slot and publications `name`, replacing existing ones, and returns the start LSN. On
// return, every transaction that the slot will not deliver is visible. `waiting` receives the
// reason for any wait.
Lsn create_stream(Session& source, const std::string& name, const ShardingSchema& sharding_schema,
                  const std::function<void(const std::string& reason)>& waiting);

// Two of its steps, for a stream whose slot is temporary. The first replaces existing publications
// atomically.
void create_publications(Session& source, const std::string& name,
                         const std::vector<const ClassifiedTable*>& tables);
void wait_until_past_is_visible(Session& source);

// Adds and removes tables so that the publications `name` are as create_publications() would make
// them, and returns whether that took any change. Precondition: publishes_own_transactions().
bool update_publications(Session& source, const std::string& name,
                         const std::vector<const ClassifiedTable*>& tables);

void drop_stream(Session& source, const std::string& name);

// CREATE PUBLICATION for `actions`, such as "insert, update". Partitions go by their root's name.
std::string build_publication_sql(const std::string& name,
                                  const std::vector<std::string>& relations,
                                  std::string_view actions);

// A transaction is pgreshard's own if its first published change is to this table. See
// copier/sql/shard2_own_transactions.sql.
QualifiedName get_own_transactions_table();
bool publishes_own_transactions(Session& source, const std::string& publication);

}  // namespace pgreshard

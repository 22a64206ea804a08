#pragma once

#include <optional>

#include "planner/init/draft.hpp"

// What a table's name and columns say about its use.
namespace pgreshard {

// The rule for a table of a framework that never belongs to a tenant, such as django_session.
std::optional<DraftedRule> find_framework_rule(const Table& table);

// The rule for a migration ledger, a queue, a cache or sessions. It is weaker evidence than a key
// that leads to a tenant.
std::optional<DraftedRule> find_rule_by_name(const Table& table);

bool looks_like_migration_ledger(const Table& table);
bool is_active_storage_blobs(const Table& table);
bool is_active_storage_variants(const Table& table);
bool is_django_content_types(const Table& table);
// PaperTrail's versions, or the audits of the Audited gem: rows that outlive what they refer to.
bool is_change_history(const Table& table);

// People who sign in, and who may work for several tenants.
bool looks_like_users(const Table& table);
// A catalogue such as countries or plans, or any table whose key is a code.
bool looks_like_lookup(const Table& table);
bool looks_like_log(const Table& table);
// Whether the application probably finds a row by `index` before it knows the tenant.
bool looks_like_login_or_token(const Table& table, const Index& index);

}  // namespace pgreshard

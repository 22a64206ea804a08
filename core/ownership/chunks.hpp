#pragma once

#include "core/model/key_range.hpp"
#include "core/ownership/scope.hpp"
#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// What a row takes on average, by the statistics.
double estimate_average_row_bytes(const Table& table);

// Cuts the scope's rows of a table into ranges of about `chunk_bytes`, in this server's order.
// Counts up to one chunk, where an index helps, and samples the table if there may be more. The
// estimate is 0 only if the scope has no row.
KeyChunks split_into_chunks(Session& session, const Scope& scope, const ClassifiedTable& table,
                            std::int64_t chunk_bytes);

}  // namespace pgreshard

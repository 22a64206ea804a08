#pragma once

#include "core/ownership/classification/classification.hpp"

namespace pgreshard {

// Adds the bucket rules to the tables, and marks the tables that hold replicated parent rows. A
// rule that names a missing table or column is a problem.
Classification apply_splits(Classification classification, const Splits& splits);

}  // namespace pgreshard

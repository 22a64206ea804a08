#pragma once

// All that a test needs. tests/README.md is the guide.

#include <fmt/format.h>

#include <catch2/catch.hpp>

#include "tests/support/files.hpp"
#include "tests/support/fleet.hpp"
#include "tests/support/installed_fleet.hpp"
#include "tests/support/ledger.hpp"
#include "tests/support/oracle.hpp"
#include "tests/support/wait_until.hpp"

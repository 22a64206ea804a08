#pragma once

#include <memory>

#include "tests/support/fleet.hpp"

namespace pgreshard::test {

/// A Fleet on which `pgreshard install` has succeeded.
///
/// On the shared servers, install runs once for each plan in a test process, and each fleet is a
/// copy of its result. Use Fleet and run `install` if the test is about that command.
class InstalledFleet : public Fleet {
 public:
  explicit InstalledFleet(const FleetPlan& plan);

 private:
  InstalledFleet(const FleetPlan& plan, std::shared_ptr<const Fleet> original);

  std::shared_ptr<const Fleet> original_;  // null if install ran on this fleet itself
};

}  // namespace pgreshard::test

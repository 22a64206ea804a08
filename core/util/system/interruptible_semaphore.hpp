#pragma once

#include <experimental/scope>
#include <semaphore>

#include "core/util/system/interrupt.hpp"

namespace pgreshard {

// Lets at most `count` threads be inside run() at once. The others wait interruptibly.
class InterruptibleSemaphore {
 public:
  explicit InterruptibleSemaphore(int count) : permits_(count) {}

  template <typename Work>
  auto run(const Work& work) {
    while (!permits_.try_acquire_for(Duration(50))) {
      check_interrupt();
    }
    const std::experimental::scope_exit release([this] { permits_.release(); });
    return work();
  }

 private:
  std::counting_semaphore<> permits_;
};

}  // namespace pgreshard

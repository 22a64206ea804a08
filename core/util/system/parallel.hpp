#pragma once

#include <cstddef>
#include <functional>

namespace pgreshard {

// Runs work(0) to work(worker threads - 1) concurrently in this thread's TaskContext, work(0) on
// this thread. Waits for all of them, then rethrows the first exception.
void run_in_parallel(std::size_t parallelism,
                     const std::function<void(std::size_t worker_index)>& work);

// Distributes the items 0 to count - 1 over that many threads, in order. No item starts after an
// exception.
void for_each_item(std::size_t count, std::size_t parallelism,
                   const std::function<void(std::size_t item, std::size_t worker_index)>& work);

}  // namespace pgreshard

#include "core/util/system/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <vector>

#include "core/util/system/interrupt.hpp"

namespace pgreshard {

void run_in_parallel(std::size_t parallelism, const std::function<void(std::size_t)>& work) {
  std::mutex mutex;
  std::exception_ptr failure;
  const auto guarded = [&](std::size_t worker_index) {
    try {
      work(worker_index);
    } catch (...) {
      const std::scoped_lock lock(mutex);
      failure = failure ? failure : std::current_exception();
    }
  };
  std::vector<std::future<void>> others;
  for (std::size_t worker_index = 1; worker_index < parallelism; ++worker_index) {
    others.push_back(start_task([&guarded, worker_index] { guarded(worker_index); }));
  }
  if (parallelism > 0) {
    guarded(0);
  }
  others.clear();
  if (failure) {
    std::rethrow_exception(failure);
  }
}

void for_each_item(std::size_t count, std::size_t parallelism,
                   const std::function<void(std::size_t, std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  run_in_parallel(std::min(count, parallelism), [&](std::size_t worker_index) {
    try {
      for (std::size_t item = next++; item < count; item = next++) {
        work(item, worker_index);
      }
    } catch (...) {
      next = count;
      throw;
    }
  });
}

}  // namespace pgreshard

#pragma once

#include "runtime/memory/memory_pool.hpp"

#include <future>
#include <mutex>
#include <utility>
#include <vector>

namespace kernlet::runtime {

/// Holds freed blocks that another library has seen. The queue's counter cannot see that library's
/// streams, so they return to their pool only after a wait for the whole device.
class Quarantine {
  public:
    explicit Quarantine(Queue& queue) : queue_(queue) {}

    /// Once enough has gathered, a thread of its own does that wait.
    void add(MemoryPool& pool, const MemoryPool::Block& block);
    /// Waits, and returns every block.
    void release_all();

  private:
    using Blocks = std::vector<std::pair<MemoryPool*, MemoryPool::Block>>;
    void release(const Blocks& blocks);

    Queue& queue_;
    std::mutex mutex_;
    Blocks blocks_;
    std::uint64_t bytes_ = 0;
    std::future<void> releasing_;
};

} // namespace kernlet::runtime

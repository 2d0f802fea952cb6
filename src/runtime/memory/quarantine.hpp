#pragma once

#include "runtime/memory/memory_pool.hpp"

#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

namespace kernlet::runtime {

/// Holds freed blocks that another library has seen. The queue's counter cannot see that library's
/// streams, so they return to their pool only after a wait for the whole device. That wait is
/// never part of freeing, which may happen at any moment, and never in the background.
class Quarantine {
  public:
    Quarantine(Queue& queue, std::uint64_t memory_size);

    void add(MemoryPool& pool, const MemoryPool::Block& block);
    /// Waits, and returns every block.
    void release_all();
    /// The same, once enough has gathered to be worth the wait.
    void release_if_full() {
        if (bytes_.load(std::memory_order_relaxed) > enough_) [[unlikely]] {
            release_all();
        }
    }

  private:
    Queue& queue_;
    const std::uint64_t enough_;
    std::mutex mutex_;
    std::vector<std::pair<MemoryPool*, MemoryPool::Block>> blocks_;
    std::atomic<std::uint64_t> bytes_ = 0;
};

} // namespace kernlet::runtime

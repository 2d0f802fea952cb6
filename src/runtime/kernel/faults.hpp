#pragma once

#include "runtime/memory/memory_pool.hpp"

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace kernlet::runtime {

/// The records that checked kernels leave their first bad index in.
class Faults {
  public:
    /// One kernel's record. It outlives the kernel until its last launch has been looked at.
    struct Site {
        std::string kernel;
        std::vector<std::string> bindings;
        MemoryPool::Block block;
        /// Set when the kernel goes.
        std::atomic<bool> closed{false};
        Tick last_use = 0;

        backend::Range range() const {
            return {block.range.memory, block.range.offset, sizeof(backend::Fault)};
        }
    };

    Faults(Queue& queue, MemoryPool& shared_pool) : queue_(queue), pool_(shared_pool) {}

    Site& add(std::string kernel, std::vector<std::string> bindings);
    /// Throws the KernelError of one kernel that has faulted, and forgets it.
    void raise() {
        if (any_.load(std::memory_order_relaxed)) [[unlikely]] {
            raise_first();
        }
    }

  private:
    void raise_first();

    Queue& queue_;
    MemoryPool& pool_;
    std::mutex mutex_;
    std::list<Site> sites_;
    std::atomic<bool> any_{false};
};

} // namespace kernlet::runtime

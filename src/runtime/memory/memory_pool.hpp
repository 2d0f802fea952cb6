#pragma once

#include "core/round_up.hpp"
#include "runtime/queue/queue.hpp"

#include <kernlet/device.hpp>

#include <deque>
#include <list>
#include <mutex>
#include <optional>
#include <unordered_map>

namespace kernlet::runtime {

/// `size` rounded up to one of a few sizes, so that freed memory fits later requests.
std::uint64_t size_class(std::uint64_t size);

/// Recycles one kind of a device's memory. Blocks of one size class are cut from slabs, because
/// drivers allocate slowly and may allow only 4,096 allocations.
class MemoryPool {
  public:
    struct Slab {
        std::unique_ptr<backend::Memory> memory;
        std::uint64_t size = 0;
        std::uint64_t blocks_in_use = 0;
        Tick last_use = 0;
    };
    struct Block {
        Slab* slab = nullptr;
        /// Its offset and size are multiples of 256.
        backend::Range range;
        Tick last_use = 0;
    };
    /// Who touches a new block first. The queue is in order, so it may reuse a busy block at once.
    enum class FirstUse : std::uint8_t { queue, host };

    MemoryPool(backend::Backend& backend, backend::MemoryKind kind, Queue& queue);

    /// For FirstUse::host the caller waits for the block's `last_use`, which is seldom needed.
    Block take(std::uint64_t size, FirstUse first_use);
    void give(const Block& block);
    /// Frees the slabs that nothing uses.
    void trim();
    MemoryUse use() const;

  private:
    struct SizeClass {
        std::deque<Block> free; // Most recently freed last.
        std::uint64_t slab_bytes = 0;
        std::list<Slab> slabs;
    };

    std::optional<Block> reuse(SizeClass& blocks, FirstUse first_use);
    Block claim(const Block& block);

    backend::Backend& backend_;
    const backend::MemoryKind kind_;
    Queue& queue_;
    const std::uint64_t max_cached_;

    mutable std::mutex mutex_;
    std::unordered_map<std::uint64_t, SizeClass> classes_;
    MemoryUse use_;
};

} // namespace kernlet::runtime

#include "runtime/memory/quarantine.hpp"

#include "runtime/device/process.hpp"

namespace kernlet::runtime {

void Quarantine::add(MemoryPool& pool, const MemoryPool::Block& block) {
    constexpr std::uint64_t enough = 32 << 20;
    if (process::abandoned()) {
        return;
    }
    const std::lock_guard lock(mutex_);
    blocks_.emplace_back(&pool, block);
    bytes_ += block.range.size;
    const bool busy = releasing_.valid() &&
                      releasing_.wait_for(Clock::duration::zero()) != std::future_status::ready;
    if (bytes_ >= enough && !busy) {
        bytes_ = 0;
        releasing_ = std::async(std::launch::async,
                                [this, blocks = std::exchange(blocks_, {})] { release(blocks); });
    }
}

void Quarantine::release_all() {
    const process::Blocking blocking;
    std::unique_lock lock(mutex_);
    const Blocks blocks = std::exchange(blocks_, {});
    const std::future<void> releasing = std::move(releasing_); // Its destructor waits.
    bytes_ = 0;
    lock.unlock();
    if (!blocks.empty()) {
        release(blocks);
    }
}

void Quarantine::release(const Blocks& blocks) {
    queue_.guarded([](backend::Backend& backend) { backend.wait_for_all_users(); });
    for (const auto& [pool, block] : blocks) {
        pool->give(block);
    }
}

} // namespace kernlet::runtime

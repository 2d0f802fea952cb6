#include "runtime/memory/memory_pool.hpp"

#include "runtime/device/process.hpp"

#include <algorithm>
#include <bit>

namespace kernlet::runtime {
namespace {

constexpr std::uint64_t alignment = 256;
constexpr std::uint64_t mib = 1 << 20;
// Each slab of a class is as large as those before it together, within these bounds.
constexpr std::uint64_t min_slab = mib;
constexpr std::uint64_t max_slab = 64 * mib;
// Past this many busy bytes in one class, the host waits for the oldest block.
constexpr std::uint64_t max_busy = 64 * mib;

std::uint64_t max_cached(const backend::Info& info, backend::MemoryKind kind) {
    // The host overcommits, so no failed allocation would ever prompt a trim there.
    const std::uint64_t memory = info.environment.limits.memory_size;
    return kind == backend::MemoryKind::shared ? 1024 * mib : memory / (info.unified ? 8 : 2);
}

} // namespace

std::uint64_t size_class(std::uint64_t size) {
    const std::uint64_t step = std::clamp(std::bit_floor(size) / 4, alignment, 32 * mib);
    return round_up(std::max<std::uint64_t>(size, 1), step);
}

MemoryPool::MemoryPool(backend::Backend& backend, backend::MemoryKind kind, Queue& queue)
    : backend_(backend), kind_(kind), queue_(queue), max_cached_(max_cached(backend.info(), kind)) {
}

MemoryPool::Block MemoryPool::claim(const Block& block) {
    ++block.slab->blocks_in_use;
    use_.in_use += block.range.size;
    use_.cached -= block.range.size;
    return block;
}

std::optional<MemoryPool::Block> MemoryPool::reuse(SizeClass& blocks, FirstUse first_use) {
    std::deque<Block>& free = blocks.free;
    if (free.empty()) {
        return std::nullopt;
    }
    const Block newest = free.back();
    if (first_use == FirstUse::queue || newest.last_use <= queue_.known_completed()) {
        free.pop_back();
        return claim(newest);
    }
    const Block oldest = free.front();
    if (queue_.reached(oldest.last_use) || free.size() * oldest.range.size >= max_busy) {
        free.pop_front();
        return claim(oldest);
    }
    return std::nullopt;
}

MemoryPool::Block MemoryPool::take(std::uint64_t size, FirstUse first_use) {
    const std::uint64_t largest = backend_.info().environment.limits.max_buffer_size;
    size = std::min(size_class(size),
                    std::max(largest / alignment * alignment, round_up(size, alignment)));
    std::uint64_t slab_size = 0;
    {
        const std::lock_guard lock(mutex_);
        SizeClass& blocks = classes_[size];
        if (const auto block = reuse(blocks, first_use)) {
            return *block;
        }
        slab_size = std::max(size, std::clamp(blocks.slab_bytes, min_slab, max_slab) / size * size);
    }

    const std::uint64_t blocks_in_slab = slab_size / size;
    const std::uint64_t gap =
        backend_.info().unified && size >= mib / 4 ? backend::buffer_stagger : 0;
    Slab slab{nullptr, slab_size};
    {
        const process::Blocking blocking;
        if (use().cached > max_cached_) {
            trim();
        }
        slab.memory = backend_.allocate(slab_size + (blocks_in_slab - 1) * gap, kind_);
    }

    const std::lock_guard lock(mutex_);
    SizeClass& blocks = classes_[size];
    Slab& added = blocks.slabs.emplace_back(std::move(slab));
    blocks.slab_bytes += slab_size;
    use_.cached += slab_size;
    for (std::uint64_t i = 1; i < blocks_in_slab; ++i) {
        blocks.free.push_front({&added, {added.memory.get(), i * (size + gap), size}});
    }
    return claim({&added, {added.memory.get(), 0, size}});
}

void MemoryPool::give(const Block& block) {
    if (process::abandoned()) {
        return;
    }
    const std::lock_guard lock(mutex_);
    --block.slab->blocks_in_use;
    block.slab->last_use = std::max(block.slab->last_use, block.last_use);
    use_.in_use -= block.range.size;
    use_.cached += block.range.size;
    classes_[block.range.size].free.push_back(block);
}

void MemoryPool::trim() {
    const Tick completed = queue_.poll();
    const auto idle = [&](const Slab& slab) {
        return slab.blocks_in_use == 0 && slab.last_use <= completed;
    };
    std::list<Slab> freed; // Destroyed after the lock is released.
    const std::lock_guard lock(mutex_);
    for (auto& [size, blocks] : classes_) {
        std::erase_if(blocks.free, [&](const Block& block) { return idle(*block.slab); });
        for (auto next = blocks.slabs.begin(); next != blocks.slabs.end();) {
            const auto slab = next++;
            if (idle(*slab)) {
                blocks.slab_bytes -= slab->size;
                use_.cached -= slab->size;
                freed.splice(freed.end(), blocks.slabs, slab);
            }
        }
    }
}

MemoryUse MemoryPool::use() const {
    const std::lock_guard lock(mutex_);
    return use_;
}

} // namespace kernlet::runtime

#include "backends/vulkan/values.hpp"

#include <algorithm>
#include <cstring>

namespace kernlet::backend::vulkan {

Range ValuePool::take() {
    constexpr std::uint64_t slab_size = 16 * value_chunk_size;
    const std::lock_guard lock(mutex_);
    if (spare_.empty()) {
        slabs_.push_back(std::make_unique<BufferMemory>(device_, slab_size, Placement::upload));
        for (std::uint64_t offset = 0; offset < slab_size; offset += value_chunk_size) {
            spare_.push_back({slabs_.back().get(), offset, value_chunk_size});
        }
    }
    const Range chunk = spare_.back();
    spare_.pop_back();
    return chunk;
}

void ValuePool::give_back(std::span<const Range> chunks) {
    const std::lock_guard lock(mutex_);
    spare_.insert(spare_.end(), chunks.begin(), chunks.end());
}

ValueArena::ValueArena(const LogicalDevice& device, ValuePool& pool)
    : pool_(pool), alignment_(std::max({device.has.limits().minUniformBufferOffsetAlignment,
                                        device.has.limits().minStorageBufferOffsetAlignment,
                                        VkDeviceSize{16}})) {}

VkDescriptorBufferInfo ValueArena::store(std::span<const std::byte> bytes) {
    if (used_ + bytes.size() > value_chunk_size) {
        chunks_.push_back(pool_.take());
        used_ = 0;
    }
    const Range& chunk = chunks_.back();
    const std::uint64_t offset = chunk.offset + used_;
    std::memcpy(chunk.memory->host + offset, bytes.data(), bytes.size());
    used_ += (bytes.size() + alignment_ - 1) & -alignment_;
    return {buffer_of(chunk), offset, bytes.size()};
}

void ValueArena::reset() {
    pool_.give_back(chunks_);
    chunks_.clear();
    used_ = value_chunk_size;
}

} // namespace kernlet::backend::vulkan

#pragma once

#include "backends/vulkan/memory.hpp"

#include <mutex>
#include <vector>

namespace kernlet::backend::vulkan {

/// The size of the chunks that carry arguments passed by value, and so of the longest value.
constexpr std::uint32_t value_chunk_size = 64 << 10;

/// A device's spare chunks. It grows when it has none, so that no launch waits for one.
class ValuePool {
  public:
    explicit ValuePool(const LogicalDevice& device) : device_(device) {}

    Range take();
    void give_back(std::span<const Range> chunks);

  private:
    const LogicalDevice& device_;
    std::mutex mutex_;
    std::vector<std::unique_ptr<BufferMemory>> slabs_;
    std::vector<Range> spare_;
};

/// The values of one batch or graph.
class ValueArena : public Resource {
  public:
    ValueArena(const LogicalDevice& device, ValuePool& pool);
    ~ValueArena() override { reset(); }

    /// Copies `bytes` to where a kernel can bind them.
    VkDescriptorBufferInfo store(std::span<const std::byte> bytes);
    /// Call it once the device has finished with all that was stored.
    void reset();

  private:
    ValuePool& pool_;
    std::uint64_t alignment_;
    std::vector<Range> chunks_;
    std::uint64_t used_ = value_chunk_size;
};

} // namespace kernlet::backend::vulkan

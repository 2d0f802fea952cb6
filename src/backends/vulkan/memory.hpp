#pragma once

#include "backends/vulkan/device.hpp"

#include <span>

namespace kernlet::backend::vulkan {

enum class Placement : std::uint8_t {
    /// Fastest for kernels; mapped if the device is unified.
    device,
    /// Mapped, and fast for the host to read.
    host,
    /// Mapped for the host to write, and fast for kernels to read.
    upload,
    /// Fastest for kernels, and never mapped.
    image,
};

/// Whether the device's own memory is also cached host memory.
bool is_unified(const LogicalDevice& device);

/// One VkDeviceMemory.
class Allocation : public Resource {
  public:
    /// `extension` is chained to the VkMemoryAllocateInfo.
    Allocation(const LogicalDevice& device, const VkMemoryRequirements& needs, Placement placement,
               const void* extension = nullptr);
    ~Allocation() override;

    VkDeviceMemory handle = nullptr;

  private:
    const LogicalDevice& device_;
};

/// An allocation with one VkBuffer over all of it.
class BufferMemory : public Memory {
  public:
    BufferMemory(const LogicalDevice& device, std::uint64_t size, Placement placement);
    /// Imports whole pages of the host's memory.
    BufferMemory(const LogicalDevice& device, std::span<std::byte> pages);

    VkBuffer buffer() const { return buffer_.get(); }

  private:
    VkMemoryRequirements create_buffer(const LogicalDevice& device, std::uint64_t size,
                                       const void* extension);
    void bind(const LogicalDevice& device, std::uint64_t offset);

    std::unique_ptr<Allocation> allocation_;
    Owned<VkBuffer> buffer_;
};

inline VkBuffer buffer_of(const Range& range) {
    return static_cast<const BufferMemory*>(range.memory)->buffer();
}

/// As Backend::import_host.
std::unique_ptr<Memory> import_host_memory(const LogicalDevice& device, std::span<std::byte> bytes);

} // namespace kernlet::backend::vulkan

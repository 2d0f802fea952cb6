#pragma once

#include "backends/vulkan/device.hpp"

#include <span>
#include <vector>

namespace kernlet::backend::vulkan {

/// Where a command runs, and how it touches memory there.
struct Access {
    VkPipelineStageFlags stages = 0;
    VkAccessFlags reads = 0;
    VkAccessFlags writes = 0;
};

/// A sequence of command buffers, in which each command follows the one before.
class CommandList {
  public:
    CommandList(const LogicalDevice& device, VkCommandBufferUsageFlags usage);

    /// The command buffer that is being recorded.
    VkCommandBuffer current() { return open_ ? open_ : begin(); }
    /// Orders the command that is recorded next after all earlier ones.
    VkCommandBuffer prepare(const Access& next);
    /// Adds command buffers that another list finished.
    void append(std::span<const VkCommandBuffer> finished);
    /// All that there is to submit. The host can read what it writes.
    std::span<const VkCommandBuffer> finish();
    /// Empties the list, once the device has finished with it.
    void reset();
    /// Says that nothing will be running when the list starts, which saves its first barrier.
    void assume_idle() { last_ = {}; }

  private:
    VkCommandBuffer begin();

    const LogicalDevice& device_;
    VkCommandBufferUsageFlags usage_;
    Owned<VkCommandPool> pool_;
    std::vector<VkCommandBuffer> allocated_;
    std::size_t used_ = 0;
    VkCommandBuffer open_ = nullptr;
    std::vector<VkCommandBuffer> finished_;
    Access last_;
};

} // namespace kernlet::backend::vulkan

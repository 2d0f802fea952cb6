#include "backends/vulkan/command_list.hpp"

#include <utility>

namespace kernlet::backend::vulkan {
namespace {

constexpr Access any_command{VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT,
                             0, VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT};
constexpr Access host_access{VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT,
                             VK_ACCESS_HOST_WRITE_BIT};

} // namespace

CommandList::CommandList(const LogicalDevice& device, VkCommandBufferUsageFlags usage)
    : device_(device), usage_(usage),
      pool_(device.make(device.vk.CreateCommandPool, device.vk.DestroyCommandPool,
                        {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                         .queueFamilyIndex = device.physical.queue_family},
                        "create a command pool")),
      last_(any_command) {}

VkCommandBuffer CommandList::begin() {
    if (used_ == allocated_.size()) {
        const VkCommandBufferAllocateInfo info{.sType =
                                                   VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                               .commandPool = pool_.get(),
                                               .commandBufferCount = 1};
        VkCommandBuffer made = nullptr;
        check(device_.vk.AllocateCommandBuffers(device_.handle, &info, &made), "record commands");
        allocated_.push_back(made);
    }
    const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                        .flags = usage_};
    check(device_.vk.BeginCommandBuffer(allocated_[used_], &info), "record commands");
    return open_ = allocated_[used_++];
}

VkCommandBuffer CommandList::prepare(const Access& next) {
    VkCommandBuffer commands = current();
    // Barriers chain, so each need name only its two neighbours: what older commands wrote is
    // available already, and this makes all of it visible.
    if (last_.stages) {
        VkMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                      .srcAccessMask = last_.writes,
                                      .dstAccessMask = next.reads | next.writes};
        static const int tune = std::getenv("KV_BARRIER") ? std::atoi(std::getenv("KV_BARRIER")) : 0; // TUNE
        if (tune == 1) barrier.dstAccessMask &= ~VK_ACCESS_UNIFORM_READ_BIT; // TUNE
        if (tune == 2) barrier.dstAccessMask = barrier.srcAccessMask = 0; // TUNE
        if (tune == 3) return commands; // TUNE
        device_.vk.CmdPipelineBarrier(commands, last_.stages, next.stages, 0, 1, &barrier, 0,
                                      nullptr, 0, nullptr);
    }
    last_ = next;
    return commands;
}

void CommandList::append(std::span<const VkCommandBuffer> finished) {
    finish();
    finished_.insert(finished_.end(), finished.begin(), finished.end());
    last_ = any_command;
}

std::span<const VkCommandBuffer> CommandList::finish() {
    if (open_) {
        prepare(host_access);
        last_ = any_command;
        finished_.push_back(std::exchange(open_, nullptr));
        // Even for want of memory, this is not worth trying again: the commands are gone.
        if (device_.vk.EndCommandBuffer(finished_.back()) != VK_SUCCESS) {
            fail(VK_ERROR_DEVICE_LOST, "record commands");
        }
    }
    return finished_;
}

void CommandList::reset() {
    check(device_.vk.ResetCommandPool(device_.handle, pool_.get(), 0), "reuse a command pool");
    used_ = 0;
    finished_.clear();
    last_ = any_command;
}

} // namespace kernlet::backend::vulkan

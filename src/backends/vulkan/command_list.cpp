#include "backends/vulkan/command_list.hpp"

#include <algorithm>
#include <utility>

namespace kernlet::backend::vulkan {
namespace {

constexpr Access any_command{VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT,
                             0, VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT};
constexpr Access host_access{VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT,
                             VK_ACCESS_HOST_WRITE_BIT};

/// Past this many, searching them takes the host longer than a barrier does.
constexpr std::size_t max_touches = 128;

} // namespace

Touch::Touch(const Range& range, bool written)
    : space(range.memory->host ? nullptr : range.memory),
      begin(reinterpret_cast<std::uintptr_t>(range.memory->host) + range.offset),
      end(begin + range.size), written(written) {}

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
        const VkMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                      .srcAccessMask = last_.writes,
                                      .dstAccessMask = next.reads | next.writes};
        device_.vk.CmdPipelineBarrier(commands, last_.stages, next.stages, 0, 1, &barrier, 0,
                                      nullptr, 0, nullptr);
    }
    last_ = next;
    touched_.clear();
    return commands;
}

VkCommandBuffer CommandList::prepare(const Access& next, std::span<const Touch> touches) {
    const auto conflicts = [&](const Touch& earlier) {
        return std::ranges::any_of(
            touches, [&](const Touch& touch) { return touch.conflicts_with(earlier); });
    };
    // The last barrier covers only commands of the kind that followed it.
    if (touched_.empty() || touched_.size() > max_touches || next.stages != last_.stages ||
        std::ranges::any_of(touched_, conflicts)) {
        prepare(next);
    }
    touched_.insert(touched_.end(), touches.begin(), touches.end());
    return open_;
}

VkCommandBuffer CommandList::prepare_marker() {
    touched_.clear();
    return current();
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

void CommandList::cut() {
    if (finish().size() > (cuts_.empty() ? 0 : cuts_.back())) {
        cuts_.push_back(finished_.size());
    }
}

std::span<const VkCommandBuffer> CommandList::next_submit() const {
    if (passed_ == cuts_.size()) {
        return {};
    }
    return std::span(finished_).first(cuts_[passed_]).subspan(passed_ ? cuts_[passed_ - 1] : 0);
}

void CommandList::reset() {
    check(device_.vk.ResetCommandPool(device_.handle, pool_.get(), 0), "reuse a command pool");
    used_ = passed_ = 0;
    cuts_.clear();
    finished_.clear();
    last_ = any_command;
}

} // namespace kernlet::backend::vulkan

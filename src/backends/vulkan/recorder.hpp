#pragma once

#include "backends/vulkan/binder.hpp"
#include "backends/vulkan/command_list.hpp"
#include "backends/vulkan/launch_block.hpp"

namespace kernlet::backend::vulkan {

/// Turns commands into Vulkan's, and owns what those need: a batch, or a graph.
class Recorder {
  public:
    Recorder(Context& context, VkCommandBufferUsageFlags usage);

    void record(const Launch& launch);
    void record(const Copy& copy);
    void record(const Clear& clear);
    void record(const TextureCopy& copy);

    CommandList& commands() { return commands_; }
    /// Makes it empty, once the device has finished with it.
    void reset();

  private:
    /// Fills `targets_` and `touches_`.
    void gather_targets(const Variant& variant, const Launch& launch);
    VkDescriptorBufferInfo buffer_target(const Bound& argument);
    VkDescriptorBufferInfo store_block(LaunchBlock block, const Launch& launch);
    void bind(VkCommandBuffer commands, const Variant& variant, const Launch& launch);
    void dispatch(const Variant& variant, const Launch& launch, const auto& groups);
    void record_tiles(const Variant& variant, const Launch& launch);
    void record_indirect(const Variant& variant, const Launch& launch);

    Context& context_;
    const GladVulkanContext& vk_;
    ValueArena values_;
    std::vector<Owned<VkBufferView>> texel_buffers_;
    Binder binder_;
    CommandList commands_;
    // Those of the launch that is being recorded.
    std::vector<Target> targets_;
    std::vector<Touch> touches_;
};

} // namespace kernlet::backend::vulkan

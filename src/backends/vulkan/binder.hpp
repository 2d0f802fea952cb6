#pragma once

#include "backends/vulkan/context.hpp"

namespace kernlet::backend::vulkan {

/// What one descriptor points at: a buffer, a texel buffer, or an image and a sampler.
struct Target {
    VkDescriptorBufferInfo buffer{};
    VkImageView view = nullptr;
    VkSampler sampler = nullptr;
    VkBufferView texels = nullptr;
};

/// Binds kernels and their descriptors in a command buffer, skipping what is bound already.
class Binder {
  public:
    explicit Binder(const LogicalDevice& device) : device_(device) {}

    /// `targets` has one item for each of the variant's descriptors.
    void bind(VkCommandBuffer commands, const Variant& variant, std::span<const Target> targets);
    /// Makes sure that the next `binds` of this variant need no more memory.
    void reserve(const Variant& variant, std::uint32_t binds);
    /// Frees the sets. Call it once the device has finished with them.
    void reset();

  private:
    VkDescriptorSet allocate_set(const Variant& variant);
    void fill_writes(const Variant& variant, std::span<const Target> targets, VkDescriptorSet set);

    const LogicalDevice& device_;
    VkCommandBuffer commands_ = nullptr;
    const Variant* variant_ = nullptr;
    std::vector<Target> targets_;
    std::vector<VkWriteDescriptorSet> writes_;
    std::vector<VkDescriptorImageInfo> images_;

    struct Pool {
        Owned<VkDescriptorPool> handle;
        /// The descriptors that it holds of each type, and how many of any type are taken.
        std::uint32_t capacity = 0;
        std::uint32_t taken = 0;
    };
    std::vector<Pool> pools_;
};

} // namespace kernlet::backend::vulkan

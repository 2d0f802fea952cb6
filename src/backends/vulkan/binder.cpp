#include "backends/vulkan/binder.hpp"

#include <algorithm>
#include <cstring>

namespace kernlet::backend::vulkan {
namespace {

constexpr auto compute = VK_PIPELINE_BIND_POINT_COMPUTE;
constexpr std::uint32_t first_pool_capacity = 256;

Owned<VkDescriptorPool> create_pool(const LogicalDevice& device, std::uint32_t capacity) {
    const std::array<VkDescriptorPoolSize, 8> sizes{
        {{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, capacity},
         {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, capacity},
         {VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, capacity},
         {VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE, capacity},
         {VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER, capacity},
         {VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER, capacity},
         {VK_DESCRIPTOR_TYPE_SAMPLER, capacity},
         {VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, capacity}}};
    return device.make(device.vk.CreateDescriptorPool, device.vk.DestroyDescriptorPool,
                       {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                        .maxSets = capacity,
                        .poolSizeCount = sizes.size(),
                        .pPoolSizes = sizes.data()},
                       "create a descriptor pool");
}

} // namespace

void Binder::bind(VkCommandBuffer commands, const Variant& variant,
                  std::span<const Target> targets) {
    static_assert(std::has_unique_object_representations_v<Target>);
    const GladVulkanContext& vk = device_.vk;
    const bool same_kernel = variant_ == &variant && commands_ == commands;
    if (!targets.empty() &&
        (!same_kernel || std::memcmp(targets.data(), targets_.data(), targets.size_bytes()) != 0)) {
        VkDescriptorSet set = variant.push_descriptors ? nullptr : allocate_set(variant);
        fill_writes(variant, targets, set);
        if (set) {
            vk.UpdateDescriptorSets(device_.handle, writes_.size(), writes_.data(), 0, nullptr);
            vk.CmdBindDescriptorSets(commands, compute, variant.layout.get(), 0, 1, &set, 0,
                                     nullptr);
        } else {
            vk.CmdPushDescriptorSetKHR(commands, compute, variant.layout.get(), 0, writes_.size(),
                                       writes_.data());
        }
        targets_.assign(targets.begin(), targets.end());
    }
    if (!same_kernel) {
        vk.CmdBindPipeline(commands, compute, variant.pipeline.get());
        variant_ = &variant;
        commands_ = commands;
    }
}

void Binder::fill_writes(const Variant& variant, std::span<const Target> targets,
                         VkDescriptorSet set) {
    writes_.resize(targets.size());
    images_.resize(targets.size());
    for (std::size_t i = 0; i < targets.size(); ++i) {
        images_[i] = {targets[i].sampler, targets[i].view, VK_IMAGE_LAYOUT_GENERAL};
        writes_[i] = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                      .dstSet = set,
                      .dstBinding = variant.descriptors[i].position,
                      .descriptorCount = 1,
                      .descriptorType = variant.descriptors[i].type,
                      .pImageInfo = &images_[i],
                      .pBufferInfo = &targets[i].buffer,
                      .pTexelBufferView = &targets[i].texels};
    }
}

void Binder::reserve(const Variant& variant, std::uint32_t binds) {
    const std::uint32_t count = variant.descriptors.size() * binds;
    if (!variant.push_descriptors &&
        (pools_.empty() || pools_.back().taken + count > pools_.back().capacity)) {
        const std::uint32_t capacity =
            std::max(count, pools_.empty() ? first_pool_capacity : 2 * pools_.back().capacity);
        pools_.push_back({create_pool(device_, capacity), capacity});
    }
}

VkDescriptorSet Binder::allocate_set(const Variant& variant) {
    reserve(variant, 1);
    pools_.back().taken += variant.descriptors.size();
    VkDescriptorSetLayout layout = variant.set_layout.get();
    const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                           .descriptorPool = pools_.back().handle.get(),
                                           .descriptorSetCount = 1,
                                           .pSetLayouts = &layout};
    VkDescriptorSet set = nullptr;
    check(device_.vk.AllocateDescriptorSets(device_.handle, &info, &set), "allocate descriptors");
    return set;
}

void Binder::reset() {
    variant_ = nullptr;
    if (!pools_.empty()) {
        // Only the largest is kept: after a few batches it alone is enough.
        pools_.erase(pools_.begin(), pools_.end() - 1);
        device_.vk.ResetDescriptorPool(device_.handle, pools_.back().handle.get(), 0);
        pools_.back().taken = 0;
    }
}

} // namespace kernlet::backend::vulkan

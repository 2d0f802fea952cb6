#pragma once

#include "backends/vulkan/capabilities.hpp"

#include <atomic>

namespace kernlet::backend::vulkan {

/// An open VkDevice, its functions and what it can do.
struct LogicalDevice : Resource {
    explicit LogicalDevice(const PhysicalDevice& physical);
    ~LogicalDevice() override;

    /// Calls a vkCreate function, and pairs the result with its vkDestroy function.
    template <class CreateInfo, class Handle>
    Owned<Handle> make(VkResult (*create)(VkDevice, const CreateInfo*, const VkAllocationCallbacks*,
                                          Handle*),
                       void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*),
                       const std::type_identity_t<CreateInfo>& info, const char* action) const {
        Handle made = nullptr;
        check(create(handle, &info, nullptr, &made), action);
        return {made, {handle, destroy}};
    }

    const PhysicalDevice& physical;
    const Capabilities has;
    const compiler::Environment environment;
    GladVulkanContext vk;
    VkDevice handle = nullptr;
    /// Live VkDeviceMemory objects. Going past the driver's limit is undefined, not an error.
    mutable std::atomic<std::uint32_t> allocations = 0;
};

} // namespace kernlet::backend::vulkan

#pragma once

#include "backends/vulkan/api.hpp"

#include <vector>

namespace kernlet::backend::vulkan {

struct PhysicalDevice {
    VkPhysicalDevice handle = nullptr;
    VkPhysicalDeviceProperties properties{};
    std::uint32_t queue_family = 0;
    std::uint32_t timestamp_bits = 0;
    bool is_moltenvk = false;

    bool software() const { return properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU; }
};

/// The process's connection to the Vulkan loader.
struct Instance {
    GladVulkanContext vk{};
    VkInstance handle = nullptr;
    /// Those that kernlet can use, best first, at least one.
    std::vector<PhysicalDevice> devices;
};

/// Connects on the first call, or throws a DeviceError that says what to install.
const Instance& instance();

} // namespace kernlet::backend::vulkan

#include "backends/vulkan/device.hpp"

namespace kernlet::backend::vulkan {

LogicalDevice::LogicalDevice(const PhysicalDevice& physical)
    : physical(physical), has(physical), environment(has.environment()), vk(instance().vk) {
    const float priority = 1;
    const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                        .queueFamilyIndex = physical.queue_family,
                                        .queueCount = 1,
                                        .pQueuePriorities = &priority};
    const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                  .pNext = &has.core,
                                  .queueCreateInfoCount = 1,
                                  .pQueueCreateInfos = &queue,
                                  .enabledExtensionCount =
                                      static_cast<std::uint32_t>(has.extensions.size()),
                                  .ppEnabledExtensionNames = has.extensions.data()};
    check(vk.CreateDevice(physical.handle, &info, nullptr, &handle), "open the device");
    gladLoaderLoadVulkanContext(&vk, instance().handle, physical.handle, handle);
}

LogicalDevice::~LogicalDevice() { vk.DestroyDevice(handle, nullptr); }

} // namespace kernlet::backend::vulkan

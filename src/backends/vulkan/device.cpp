#include "backends/vulkan/device.hpp"

#include "platform/process.hpp"

namespace kernlet::backend::vulkan {
namespace {

/// In a forked child, the exit handlers of NVIDIA's driver crash, and leave the parent's device
/// hanging. So a child ends before it comes to the handlers that it inherited.
void let_forked_children_exit() {
    [[maybe_unused]] static const bool registered =
        platform::in_forked_children(platform::skip_earlier_exit_handlers);
}

} // namespace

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
    if (has.properties12.driverID == VK_DRIVER_ID_NVIDIA_PROPRIETARY) {
        let_forked_children_exit();
    }
}

LogicalDevice::~LogicalDevice() { vk.DestroyDevice(handle, nullptr); }

} // namespace kernlet::backend::vulkan

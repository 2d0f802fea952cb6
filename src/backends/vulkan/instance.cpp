#include "backends/vulkan/instance.hpp"

#include "backends/vulkan/moltenvk.hpp"
#include "platform/drivers.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <string>
#include <string_view>

namespace kernlet::backend::vulkan {
namespace {

int rank(const PhysicalDevice& device) {
    switch (device.properties.deviceType) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return 0;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: return 1;
    case VK_PHYSICAL_DEVICE_TYPE_CPU: return 3;
    default: return 2;
    }
}

VkInstance create_instance(const GladVulkanContext& vk) {
    const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                        .pEngineName = "kernlet",
                                        .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                              .pApplicationInfo = &application};
    std::vector<const char*> extensions;
    // The loader hides drivers such as MoltenVK from a program that does not ask for them.
    if (vk.KHR_portability_enumeration) {
        info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
        extensions.push_back(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
    }
    const std::vector<VkLayerSettingEXT> settings = moltenvk::settings();
    const VkLayerSettingsCreateInfoEXT configured{
        .sType = VK_STRUCTURE_TYPE_LAYER_SETTINGS_CREATE_INFO_EXT,
        .settingCount = static_cast<std::uint32_t>(settings.size()),
        .pSettings = settings.data()};
    if (moltenvk::takes_settings(vk)) {
        info.pNext = &configured;
        extensions.push_back(VK_EXT_LAYER_SETTINGS_EXTENSION_NAME);
    }
    info.enabledExtensionCount = extensions.size();
    info.ppEnabledExtensionNames = extensions.data();
    VkInstance handle = nullptr;
    check(vk.CreateInstance(&info, nullptr, &handle), "start");
    return handle;
}

bool is_moltenvk(const GladVulkanContext& vk, VkPhysicalDevice physical) {
    VkPhysicalDeviceDriverProperties driver{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
    VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &driver};
    vk.GetPhysicalDeviceProperties2(physical, &all);
    return std::string_view(driver.driverName) == moltenvk::name;
}

std::vector<PhysicalDevice> usable_devices(const GladVulkanContext& vk, VkInstance handle) {
    std::vector<PhysicalDevice> devices;
    std::vector<std::string> unusable;
    std::string obstacle;
    for (VkPhysicalDevice physical :
         enumerate<VkPhysicalDevice>(vk.EnumeratePhysicalDevices, handle)) {
        PhysicalDevice device{physical};
        vk.GetPhysicalDeviceProperties(physical, &device.properties);
        const auto families =
            enumerate<VkQueueFamilyProperties>(vk.GetPhysicalDeviceQueueFamilyProperties, physical);
        const auto family = std::ranges::find_if(families, [](const auto& candidate) {
            return (candidate.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0;
        });
        if (device.properties.apiVersion < VK_API_VERSION_1_2 || family == families.end()) {
            unusable.emplace_back(device.properties.deviceName);
            continue;
        }
        device.is_moltenvk = is_moltenvk(vk, physical);
        if (device.is_moltenvk) {
            obstacle = moltenvk::obstacle(vk, device);
            if (!obstacle.empty()) {
                continue;
            }
        }
        device.queue_family = family - families.begin();
        device.timestamp_bits = family->timestampValidBits;
        devices.push_back(device);
    }
    if (devices.empty()) {
        vk.DestroyInstance(handle, nullptr);
        if (!obstacle.empty()) {
            throw DeviceError(obstacle);
        }
        if (unusable.empty()) {
            fail(VK_ERROR_INCOMPATIBLE_DRIVER, "find a device");
        }
        throw DeviceError(fmt::format("kernlet needs Vulkan 1.2 with a compute queue, which {} "
                                      "does not offer. Update the driver.",
                                      fmt::join(unusable, ", ")));
    }
    std::ranges::stable_sort(devices, {}, rank);
    return devices;
}

Instance connect() {
    Instance made;
    made.vk.glad_loader_handle = platform::open_vulkan();
    if (!gladLoaderLoadVulkanContext(&made.vk, nullptr, nullptr, nullptr) || !made.vk.VERSION_1_2) {
        throw DeviceError(fmt::format("The Vulkan loader here is older than 1.2. {}",
                                      platform::how_to_get_a_vulkan_driver()));
    }
    made.handle = create_instance(made.vk);
    gladLoaderLoadVulkanContext(&made.vk, made.handle, nullptr, nullptr);
    made.devices = usable_devices(made.vk, made.handle);
    return made;
}

} // namespace

const Instance& instance() {
    // Never destroyed: devices may outlive static destructors, and so may drivers' threads.
    static const Instance& shared = *new Instance(connect());
    return shared;
}

} // namespace kernlet::backend::vulkan

#include "backends/vulkan/api.hpp"

#include "platform/drivers.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

namespace kernlet::backend::vulkan {

void fail(VkResult result, const char* action) {
    const auto message = [&](std::string_view reason) {
        return fmt::format("Vulkan could not {}: {}.", action, reason);
    };
    switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY:
    case VK_ERROR_MEMORY_MAP_FAILED: throw OutOfMemoryError(message("the host is out of memory"));
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
    case VK_ERROR_OUT_OF_POOL_MEMORY:
    case VK_ERROR_FRAGMENTED_POOL: throw OutOfMemoryError(message("the device is out of memory"));
    case VK_ERROR_TOO_MANY_OBJECTS:
        throw OutOfMemoryError(message("the driver allows no more objects of that kind"));
    case VK_ERROR_DEVICE_LOST:
        throw DeviceError(message("the device was lost, perhaps because a kernel ran for longer "
                                  "than the driver allows. Restart the process"));
    case VK_ERROR_INCOMPATIBLE_DRIVER:
    case VK_ERROR_INITIALIZATION_FAILED:
        throw DeviceError(message("no driver works here") + " " +
                          platform::how_to_get_a_vulkan_driver());
    case VK_ERROR_LAYER_NOT_PRESENT:
        throw DeviceError(message("a layer that the environment asks for is not installed"));
    default:
        throw DeviceError(message(fmt::format("the driver returned VkResult {}", int(result))));
    }
}

} // namespace kernlet::backend::vulkan

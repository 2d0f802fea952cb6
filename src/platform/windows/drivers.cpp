#include "platform/drivers.hpp"

#include "platform/shared_library.hpp"

namespace kernlet::platform {

void* open_cuda() {
    if (void* const library = open_library("nvcuda.dll")) {
        return library;
    }
    throw DeviceError(fmt::format("cuda needs an NVIDIA GPU and its driver ({}). Install the "
                                  "driver, version 528 or later.",
                                  library_error()));
}

void* open_vulkan() {
    if (void* const library = open_library("vulkan-1.dll")) {
        return library;
    }
    throw DeviceError(fmt::format("The Vulkan loader, vulkan-1.dll, is missing. {}",
                                  how_to_get_a_vulkan_driver()));
}

const char* how_to_get_a_vulkan_driver() {
    return "Install the driver that your GPU's maker offers, which has Vulkan.";
}

} // namespace kernlet::platform

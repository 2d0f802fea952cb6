#include "platform/drivers.hpp"

#include "platform/shared_library.hpp"

namespace kernlet::platform {

void* open_cuda() {
    if (void* const library = open_library("libcuda.so.1")) {
        return library;
    }
    throw DeviceError(
        fmt::format("cuda needs an NVIDIA GPU and its driver ({}). Install the driver, version "
                    "525 or later; in a container, pass the GPU in.",
                    library_error()));
}

void* open_vulkan() {
    if (void* const library = open_library("libvulkan.so.1")) {
        return library;
    }
    throw DeviceError("The Vulkan loader, libvulkan.so.1, is missing. Install it (apt install "
                      "libvulkan1) and your GPU's Vulkan driver.");
}

const char* how_to_get_a_vulkan_driver() {
    return "Install your GPU's Vulkan driver, or Mesa's (apt install mesa-vulkan-drivers).";
}

} // namespace kernlet::platform

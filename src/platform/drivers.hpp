#pragma once

/// These open a GPU's library where this system keeps it, for `find_symbol`. If it is not there,
/// they throw a DeviceError that says how to get it.
namespace kernlet::platform {

void* open_cuda();
/// Vulkan's loader, or a driver that serves as one.
void* open_vulkan();

/// What to do if Vulkan has no device, as a sentence.
const char* how_to_get_a_vulkan_driver();

} // namespace kernlet::platform

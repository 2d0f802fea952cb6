#include "platform/drivers.hpp"

#include "platform/macos/vulkan_files.hpp"
#include "platform/shared_library.hpp"

namespace kernlet::platform {

void* open_cuda() { throw DeviceError("macOS has no CUDA. The GPU is the device vulkan."); }

void* open_vulkan() {
    std::string failures;
    for (const std::filesystem::path& file : find_vulkan_files("/", own_folder())) {
        if (void* const library = open_library(file)) {
            return library;
        }
        failures += '\n' + library_error();
    }
    throw DeviceError(fmt::format("The GPU is reached through MoltenVK, which is missing. {}{}",
                                  how_to_get_a_vulkan_driver(), failures));
}

const char* how_to_get_a_vulkan_driver() {
    return "Run brew install molten-vk, or conda install -c conda-forge moltenvk, or install "
           "LunarG's Vulkan SDK.";
}

} // namespace kernlet::platform

#include "platform/shared_library.hpp"

#include "platform/system.hpp"

#include <dlfcn.h>
#include <mach-o/dyld.h>

namespace kernlet::platform {

std::filesystem::path system::own_file() {
    Dl_info info{};
    return dladdr(reinterpret_cast<void*>(&own_file), &info) != 0 ? info.dli_fname : "";
}

std::vector<std::filesystem::path> loaded_libraries() {
    std::vector<std::filesystem::path> paths;
    for (std::uint32_t i = 0; const char* const name = _dyld_get_image_name(i); ++i) {
        paths.emplace_back(name);
    }
    return paths;
}

} // namespace kernlet::platform

#include "platform/shared_library.hpp"

#include "platform/system.hpp"

#include <dlfcn.h>
#include <link.h>

namespace kernlet::platform {

std::filesystem::path system::own_file() {
    Dl_info info;
    link_map* object = nullptr;
    dladdr1(reinterpret_cast<void*>(&own_file), &info, reinterpret_cast<void**>(&object),
            RTLD_DL_LINKMAP);
    std::error_code ignored;
    return object && *object->l_name ? object->l_name
                                     : std::filesystem::read_symlink("/proc/self/exe", ignored);
}

std::vector<std::filesystem::path> loaded_libraries() {
    std::vector<std::filesystem::path> paths;
    dl_iterate_phdr(
        [](dl_phdr_info* library, std::size_t, void* found) {
            static_cast<decltype(paths)*>(found)->emplace_back(library->dlpi_name);
            return 0;
        },
        &paths);
    return paths;
}

} // namespace kernlet::platform

#include "platform/shared_library.hpp"

#include <dlfcn.h>

namespace kernlet::platform {

void* open_library(const std::filesystem::path& path) {
    return dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
}

void* find_symbol(void* library, const char* name) { return dlsym(library, name); }

std::string library_error() {
    const char* const reason = dlerror();
    return reason ? reason : "";
}

bool is_library(const std::filesystem::path& file, std::string_view name) {
    return file.filename().native().starts_with(fmt::format("lib{}.", name));
}

} // namespace kernlet::platform
